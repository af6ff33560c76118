// Neighbourhood: all within two facts of an entity
// With no name, the best-connected entity is taken.
WITH 'default' AS space, '' AS name
MATCH (e:Entity {space: space})
WHERE name = '' OR name = e.name OR name IN e.aliases
WITH e ORDER BY COUNT { (e)-[:RELATES]-() } DESC, e.name LIMIT 1
MATCH path = (e)-[:RELATES*1..2]-()
RETURN path
LIMIT 150
