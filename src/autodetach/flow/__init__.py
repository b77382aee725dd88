"""The abstract interpreter, what it knows of libraries, and the facts it gives."""
