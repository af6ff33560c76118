// Overview: the best-connected entities, and the facts between them
WITH 'default' AS space
MATCH (e:Entity {space: space})
WITH e ORDER BY COUNT { (e)-[:RELATES]-() } DESC, e.name LIMIT 50
WITH collect(e) AS entities
UNWIND entities AS entity
MATCH (entity)-[fact:RELATES]->(other)
WHERE other IN entities
RETURN entity, fact, other
LIMIT 300
