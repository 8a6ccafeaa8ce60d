"""The server for the clients of Milvus, and imports from a running Milvus."""
