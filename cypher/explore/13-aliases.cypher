// Aliases: the entities that go by several names
WITH 'default' AS space
MATCH (e:Entity {space: space})
WHERE size(e.aliases) > 0
RETURN e.name AS name, e.aliases AS aliases, COUNT { (e)<-[:MENTIONS]-() } AS passages
ORDER BY passages DESC, name
LIMIT 100
