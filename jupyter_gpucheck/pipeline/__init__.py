"""The one way from evidence to a report, for the hook, the magic, the command and the API."""
