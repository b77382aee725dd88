"""What the interpreter knows of builtins, PyTorch and the libraries around it."""
