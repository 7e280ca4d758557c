"""Programs for working on the plugin. They are no part of the package."""
