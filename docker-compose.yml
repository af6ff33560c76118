services:
  neo4j:
    image: neo4j:5.26-community
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?set NEO4J_PASSWORD to 8 or more characters}
      NEO4J_dbms_usage__report_enabled: "false"
    ports:
      - 127.0.0.1:7474:7474 # Neo4j Browser
      - 127.0.0.1:7687:7687
    volumes:
      - neo4j:/data

volumes:
  neo4j:
