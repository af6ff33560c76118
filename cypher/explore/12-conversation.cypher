// Conversation: its messages in order, with the entities that each mentions
// With no id, the conversation that was last written to is taken.
WITH 'default' AS space, '' AS id
MATCH (last:Source {space: space})
WHERE last.conversation IS NOT NULL AND id IN ['', last.conversation]
WITH last ORDER BY last.learned_at DESC LIMIT 1
MATCH (m:Source {grp: last.grp})
WHERE m.position IS NOT NULL
RETURN m.position AS index, coalesce(m.speaker, m.role) AS speaker, m.text AS text, COLLECT {
  MATCH (m)-[:HAS_CHUNK]->()-[:MENTIONS]->(e:Entity) RETURN DISTINCT e.name ORDER BY e.name
} AS entities
ORDER BY index
LIMIT 200
