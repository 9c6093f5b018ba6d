"""relmark in other libraries. Each library is imported only when its function is called."""

from relmark.integrations.datasets import from_dataset, to_dataset
from relmark.integrations.pandas import from_pandas, to_pandas

__all__ = ["from_dataset", "from_pandas", "to_dataset", "to_pandas"]
