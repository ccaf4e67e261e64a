"""A report as text, HTML or Markdown. Whatever is in the report stays text in each."""
