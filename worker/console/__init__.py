"""The web console. Its pages only present what `operations` gives them."""
