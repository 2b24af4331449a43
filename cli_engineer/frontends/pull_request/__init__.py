"""An Assessment in the forms that a pull request takes: Markdown, workflow commands and SARIF."""
