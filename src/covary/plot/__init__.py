"""Figures. They only draw: every number in one comes from a distribution or a result that has no figure."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
