"""Each trigger is a function that looks at what a cell did, and returns an incident or None.

Every file here is loaded, and `@trigger` adds its function. Triggers are asked after each cell of a kernel that has
TensorFlow, and after a failed command, so they return quickly when there is nothing.
"""
