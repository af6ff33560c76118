// Source: its chunks, and the entities that they mention
// With no title or id, the source with the most chunks is taken.
WITH 'default' AS space, '' AS name
MATCH (s:Source {space: space})
WHERE name IN ['', s.title, s.id]
WITH s ORDER BY COUNT { (s)-[:HAS_CHUNK]->() } DESC, s.id LIMIT 1
MATCH path = (s)-[:HAS_CHUNK]->(:Chunk)-[:MENTIONS*0..1]->()
RETURN path
LIMIT 150
