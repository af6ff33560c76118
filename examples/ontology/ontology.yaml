entity_types:
  Service: a program that we run
  Database:
  Team:
  Person:
relations:
  depends on: needs it in order to work
  is maintained by:
attributes:
  maintainer: the team in charge of a service
  engine: a database's software, with its version
