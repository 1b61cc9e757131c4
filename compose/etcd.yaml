# Milvus's embedded etcd. By default it keeps every revision, and stops Milvus at 2 GB.
# It asks for no password, so it is left to listen on the container's loopback.
quota-backend-bytes: 4294967296
auto-compaction-mode: revision
auto-compaction-retention: "1000"
