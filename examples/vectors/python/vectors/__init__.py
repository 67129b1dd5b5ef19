from vectors.client import Bucket, Client, Listing
from vectors.transport import ApiError

__all__ = ["ApiError", "Bucket", "Client", "Listing"]
