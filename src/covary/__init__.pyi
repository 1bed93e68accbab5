from .data.errors import DataError as DataError
from .data.table import Table as Table
from .dependence.information.estimators import mutual_information as mutual_information
from .distributions.estimate import Estimate as Estimate
from .io.read import read as read
