"""The explorer page. Python works out every number and formula, and the page only displays them."""
