// Path: the shortest chain of facts between two entities
WITH 'default' AS space, 'Tomas Brandt' AS first, 'Moira Keane' AS last
MATCH (a:Entity {space: space})
WHERE first = a.name OR first IN a.aliases
MATCH (b:Entity {space: space})
WHERE (last = b.name OR last IN b.aliases) AND a <> b
MATCH path = shortestPath((a)-[:RELATES*..10]-(b))
RETURN path
LIMIT 10
