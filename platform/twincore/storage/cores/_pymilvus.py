"""pymilvus, without what importing it does to the process."""

import logging
import os

# On import it copies the nearest `.env` file into the environment, where settings are read.
_SWITCH = "PYTHON_DOTENV_DISABLED"
_before = os.environ.get(_SWITCH)
os.environ[_SWITCH] = "1"
try:
    from pymilvus import DataType, MilvusClient, MilvusException  # type: ignore[import-untyped]
    from pymilvus.exceptions import ErrorCode  # type: ignore[import-untyped]
finally:
    if _before is None:
        del os.environ[_SWITCH]
    else:
        os.environ[_SWITCH] = _before

# It prints each failure with the server's words, which may quote a row.
for _name in ("pymilvus", "pymilvus.milvus_client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)

__all__ = ["DataType", "ErrorCode", "MilvusClient", "MilvusException"]
