"""The Cypher that graphmem runs, and queries for Neo4j Browser."""
