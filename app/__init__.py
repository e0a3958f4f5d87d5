"""The command line, the table reader, reports and the web app."""
