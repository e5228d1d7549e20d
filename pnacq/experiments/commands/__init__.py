"""One module for each command: it loads the options, calls the layers below, and saves the result."""
