"""One module and one page for each rule."""
