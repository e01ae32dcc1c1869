"""A report as text: for the terminal, a Markdown summary and GitHub's annotations."""
