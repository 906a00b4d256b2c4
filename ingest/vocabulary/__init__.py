"""The words that every package shares: regions, variables, grades, windows and distances."""
