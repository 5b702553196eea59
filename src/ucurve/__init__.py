"""Classical supervised learning: which method predicts best, and what error it will really have.

Start with :func:`compare`, :func:`fit` and :func:`load`.
"""

import lazy_loader

from ucurve.version import __version__ as __version__

# The public names are in __init__.pyi. They load on first use, so that the command starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
