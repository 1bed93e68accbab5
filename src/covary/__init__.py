"""covary: how do these variables depend on each other?"""

import lazy_loader

# The public names are listed in __init__.pyi and load on first use, so `covary --help` imports no NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
