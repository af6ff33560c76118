// Bridges: facts that join two communities
WITH 'default' AS space
MATCH path = (a:Community {space: space})<-[:IN_COMMUNITY]-(:Entity)
  -[:RELATES]->(:Entity)-[:IN_COMMUNITY]->(b:Community)
WHERE a <> b
RETURN path
LIMIT 60
