"""One file for each fix or family. Every file here is loaded, and `@register` adds its fixes."""
