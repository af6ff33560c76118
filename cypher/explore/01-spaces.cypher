// Spaces: what each one holds
MATCH (s:Source)
WITH s.space AS space, count(*) AS sources
RETURN space, sources,
  COUNT { (:Entity {space: space}) } AS entities,
  COUNT { (:Community {space: space}) } AS communities
ORDER BY sources DESC
LIMIT 100
