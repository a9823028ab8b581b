"""`report`: the page that says how good the models are, and where they fail."""
