// Path through passages: the chain of evidence that joins two entities
WITH 'default' AS space, 'Skerrow Array' AS first, 'Tomas Brandt' AS last
MATCH (a:Entity {space: space})
WHERE first = a.name OR first IN a.aliases
MATCH (b:Entity {space: space})
WHERE (last = b.name OR last IN b.aliases) AND a <> b
MATCH path = shortestPath((a)-[:MENTIONS*..10]-(b))
RETURN path
LIMIT 10
