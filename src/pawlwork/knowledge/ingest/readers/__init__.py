"""From files and web pages to documents."""
