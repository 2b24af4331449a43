"""What a model is shown of a project: excerpts of its files, an outline, and the rules for working in it."""
