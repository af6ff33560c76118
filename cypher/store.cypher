// The store's queries, each under a `// name:` line. `_Label_` and `_Order_` are replaced by fixed
// words before a query is sent; users' text, and labels made from it, travel only in parameters.
// Nodes are read without `time`, which repeats `timestamp` and is slow to decode.
// Lists come inside the map `$lists`: Neo4j plans a query anew for each magnitude of a bare one.

// name: format
MATCH (n:GraphmemFormat {uid: 'store'}) RETURN [n.version, n.schema]

// name: set_format
MERGE (n:GraphmemFormat {uid: 'store'})
SET n.schema = CASE WHEN n.version >= $version AND n.schema > $schema THEN n.schema ELSE $schema END
SET n.version = CASE WHEN n.version > $version THEN n.version ELSE $version END

// name: relabel
// One page of the nodes that format 1 wrote under a label. Others may have that label too.
MATCH (n:_Label_) WHERE n.uid > $after
WITH n ORDER BY n.uid LIMIT $limit
WITH n, n.uid AS uid
CALL (n) {
  WITH n WHERE n.uid =~ '[0-9a-f]{32}:[0-9a-f]{24}' AND n.space IS NOT NULL
  SET n:Graphmem_Label_ REMOVE n:$($lists.dropped)
}
RETURN max(uid)

// name: drop_old_locks
MATCH (n:SpaceLock) WHERE n.uid =~ '[0-9a-f]{32}' DELETE n

// name: foreign_constraints
SHOW CONSTRAINTS YIELD name, type, entityType, labelsOrTypes, properties
WHERE entityType = 'NODE' AND NOT name STARTS WITH 'graphmem_'
RETURN [labelsOrTypes[0], coalesce(properties, []), type CONTAINS 'UNIQUENESS']

// name: lock
// Isolation is read-committed, so a writer first takes its space's lock by writing to it.
MERGE (n:GraphmemLock {uid: $uid}) SET n.held = true REMOVE n.held

// name: gated_head
// In a query that writes, `{uid: $head}` would lock the index's entry; `STARTS WITH` does not.
CALL () {
  MATCH (n:GraphmemSpace) WHERE n.uid STARTS WITH $head
  MERGE (gate:GraphmemLock {uid: $gate}) SET gate.held = true REMOVE gate.held
}
MATCH (n:GraphmemSpace) WHERE n.uid STARTS WITH $head RETURN n{.*, time: null}

// name: heads
MATCH (n:GraphmemSpace) WHERE n.uid STARTS WITH $realm RETURN [n.uid, n{.*, time: null}]

// name: spaces_with
MATCH (s:GraphmemSpace) WHERE s.uid STARTS WITH $realm
UNWIND $lists.groups AS ending
WITH s, split(s.uid, ':')[0] + ending AS grp
CALL (grp) {
  MATCH (n:_Label_) USING INDEX SEEK n:_Label_(grp, position)
  WHERE n.grp = grp AND n.position IS NOT NULL RETURN n LIMIT 1
}
WITH DISTINCT s, s.uid AS uid RETURN [uid, s{.*, time: null}]

// name: get
UNWIND $lists.uids AS uid MATCH (n:_Label_ {uid: uid}) RETURN n{.*, time: null}

// name: ids
UNWIND $lists.uids AS uid MATCH (n:_Label_ {uid: uid}) RETURN n.id

// name: members
UNWIND $lists.groups AS grp
CALL (grp) {
  MATCH (n:_Label_) USING INDEX SEEK n:_Label_(grp, position)
  WHERE n.grp = grp AND $first <= n.position <= $last
  RETURN n ORDER BY n.grp _Order_, n.position _Order_ LIMIT $limit
}
RETURN n{.*, time: null}

// name: count
MATCH (n:_Label_) USING INDEX SEEK n:_Label_(uid) WHERE $after < n.uid < $end RETURN count(*)

// name: count_group
MATCH (n:_Label_) USING INDEX SEEK n:_Label_(grp, position)
WHERE n.grp = $grp AND n.position IS NOT NULL RETURN count(*)

// name: scan
MATCH (n:_Label_) USING INDEX SEEK n:_Label_(uid) WHERE $after < n.uid < $end
WITH n ORDER BY n.uid LIMIT $limit RETURN [n.uid, n{.*, time: null}]

// name: entries
UNWIND $lists.uids AS uid MATCH (n:GraphmemChunk {uid: uid})
RETURN [n.id, n.vector, n.features, coalesce(n.embedder, ''), coalesce(n.recipe, [])]

// name: scan_entries
MATCH (n:GraphmemChunk) USING INDEX SEEK n:GraphmemChunk(uid) WHERE $after < n.uid < $end
WITH n ORDER BY n.uid LIMIT $limit
RETURN [n.uid, [n.id, n.vector, n.features, coalesce(n.embedder, ''), coalesce(n.recipe, [])]]

// name: dependents
UNWIND $lists.uids AS uid MATCH (:GraphmemSource {uid: uid})<-[:RESTS_ON]-(n)
WITH DISTINCT n RETURN n{.*, time: null}

// name: put
// Each put also drops the links that the row owns; a `link_` query then makes the new ones.
UNWIND $lists.rows AS row MERGE (n:_Label_ {uid: row.uid}) SET n = row
WITH n MATCH (n)-[r:RESTS_ON]->() DELETE r

// name: put_shown
UNWIND $lists.rows AS row MERGE (n:_Label_ {uid: row.node.uid})
WITH n, row, CASE WHEN row.node.name IS NOT NULL THEN n.description END AS description
REMOVE n:$([label IN labels(n) WHERE label <> '_Label_' AND NOT label IN row.labels])
SET n = row.node
SET n.time = datetime(row.time), n.description = description, n:$(row.labels)
WITH n MATCH (n)-[r:MENTIONS|RESTS_ON|PART_OF|SAME_AS]->() DELETE r

// name: delete
UNWIND $lists.uids AS uid MATCH (n:_Label_ {uid: uid}) DETACH DELETE n

// name: unlink_facts
// Gives the timelines that each chunk announced, and the entities that it described.
UNWIND $lists.uids AS uid MATCH (c:GraphmemChunk {uid: uid})
CALL (uid) {
  MATCH ()-[r:RELATES {chunk: uid}]->() DELETE r
}
CALL (uid) {
  MATCH (v:GraphmemValue {chunk: uid}) DETACH DELETE v
}
RETURN [c.announces, [(c)-[m:MENTIONS]->(e) WHERE m.description IS NOT NULL | e.uid]]

// name: timeline_chunks
// Each row has the uid of an entity that they mention, or of the one chunk.
UNWIND $lists.rows AS row
CALL (row) {
  MATCH (e:GraphmemName {uid: row[0]})<-[:MENTIONS]-(c:GraphmemChunk)
  WHERE any(key IN c[$side] WHERE key IN row[1])
  RETURN c ORDER BY c.time DESC LIMIT $limit
  UNION
  MATCH (c:GraphmemChunk {uid: row[0]}) RETURN c
}
WITH DISTINCT c WHERE NOT c.id IN $lists.known
RETURN c{.*, time: null, vector: null, features: null}

// name: date_facts
UNWIND $lists.rows AS row WITH row[0] AS uid, row[1] AS facts
MATCH ()-[r:RELATES {chunk: uid}]->()
WITH r, facts[r.number] AS fact WHERE fact IS NOT NULL
SET r.status = fact.status, r.current = (fact.status = 'current'),
  r.valid_from = date(fact.from), r.valid_to = date(fact.to)

// name: describe_entities
UNWIND $lists.uids AS uid MATCH (e:GraphmemName {uid: uid})
SET e.description = head(COLLECT {
  MATCH (e)<-[m:MENTIONS]-(c:GraphmemChunk) WHERE m.description IS NOT NULL
  RETURN m.description ORDER BY c.time IS NULL, c.time DESC, size(m.description) DESC LIMIT 1
})

// name: link_evidence
UNWIND $lists.links AS link MATCH (n:_Label_ {uid: link[0]})
UNWIND link[1] AS uid MATCH (s:GraphmemSource {uid: uid}) CREATE (n)-[:RESTS_ON]->(s)

// name: link_names
UNWIND $lists.links AS link MATCH (n:GraphmemName {uid: link[0]}) MATCH (e:GraphmemName {uid: link[1]})
CREATE (n)-[:SAME_AS]->(e)

// name: link_chunks
UNWIND $lists.links AS link
MATCH (c:GraphmemChunk {uid: link.chunk}) MATCH (s:GraphmemSource {uid: link.source})
MERGE (s)-[:HAS_CHUNK]->(c)
WITH c, link
CALL (c, link) {
  UNWIND link.entities AS entity MATCH (e:GraphmemName {uid: entity[0]})
  CREATE (c)-[:MENTIONS {description: entity[1]}]->(e)
}
CALL (c, link) {
  UNWIND link.facts AS fact MATCH (a:GraphmemName {uid: fact.subject})
  CALL (c, fact) {
    WITH fact WHERE NOT fact.is_text MATCH (b:GraphmemName {uid: fact.object}) RETURN b
    UNION ALL
    WITH c, fact WHERE fact.is_text
    CREATE (b:GraphmemValue {chunk: c.uid, space: c.space, name: fact.object})
    SET b:$($lists.value_labels) RETURN b
  }
  CREATE (a)-[r:RELATES]->(b)
  SET r = fact.properties, r.status = fact.status, r.current = (fact.status = 'current'),
    r.valid_from = date(fact.from), r.valid_to = date(fact.to)
}

// name: link_communities
UNWIND $lists.links AS link MATCH (c:GraphmemCommunity {uid: link.community})
CALL (c, link) {
  MATCH (parent:GraphmemCommunity {uid: link.parent}) CREATE (c)-[:PART_OF]->(parent)
}
CALL (c) {
  MATCH (c)<-[r:IN_COMMUNITY]-() DELETE r
}
CALL (c, link) {
  UNWIND link.entities AS uid MATCH (e:GraphmemName {uid: uid}) CREATE (e)-[:IN_COMMUNITY]->(c)
}
