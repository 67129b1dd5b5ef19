"""Evidence about SDKs and their docs, held against an API's description. It needs no model."""
