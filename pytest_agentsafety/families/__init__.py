"""One folder for each kind of failure. They never import each other."""
