from .data.errors import DataError as DataError
from .data.table import Table as Table
from .distributions.estimate import Estimate as Estimate
from .io.read import read as read
