openapi: 3.1.0
info:
  title: changelog serve
  version: "1"
  description: The changes of a pg_changelog log. docs/serve.md explains how to use them.
security:
  - token: []
  - {}
paths:
  /v1/changes:
    get:
      summary: Changes, in whole transactions
      parameters:
        - {name: after, in: query, schema: {type: string}, description: "A position, a time or latest. The default is the subscriber's position, or else the log's beginning"}
        - {name: until, in: query, schema: {type: string}, description: "A position, a time or latest, at which the answer ends"}
        - {name: subscriber, in: query, schema: {type: string}, description: "Gives the position and the filters. A new one keeps the filters of this request"}
        - {name: tables, in: query, schema: {type: string}, description: "Only these tables"}
        - {name: exclude-tables, in: query, schema: {type: string}, description: "Not these tables"}
        - {name: exclude-columns, in: query, schema: {type: string}, description: "Not these columns, as in users(password)"}
        - {name: watch-columns, in: query, schema: {type: string}, description: "Only updates that may touch these columns, as in orders(status)"}
        - {name: messages, in: query, schema: {type: boolean}, description: "false leaves out logical messages"}
        - {name: limit, in: query, schema: {type: integer, minimum: 1}, description: "A number of changes, rounded up to a transaction's end"}
        - {name: wait, in: query, schema: {type: string}, description: "How long to wait for a first change, as in 30s. At most 5min"}
        - {name: format, in: query, schema: {enum: [jsonl, sse, frames]}, description: "The default comes from Accept, or is jsonl"}
        - {name: text, in: query, schema: {type: boolean}, description: "Every value as the string that PostgreSQL prints"}
        - {name: follow, in: query, schema: {type: boolean}, description: "The answer goes on as the log grows. That of sse always does"}
        - {name: Last-Event-ID, in: header, schema: {type: string}, description: "For sse, in place of after"}
      responses:
        "200":
          description: The changes. A body that lacks its last chunk was cut off.
          headers:
            Changelog-Position:
              description: Where to go on. An answer that follows the log has none.
              schema: {$ref: "#/components/schemas/Position"}
          content:
            application/x-ndjson: {schema: {description: See formats/jsonl.md}}
            text/event-stream: {schema: {description: An event for each line of formats/jsonl.md}}
            application/vnd.pg-changelog.frames: {schema: {description: See formats/frames.md}}
        "400": {$ref: "#/components/responses/Error", description: A parameter is wrong}
        "401": {$ref: "#/components/responses/Error", description: The token is missing or unknown}
        "403": {$ref: "#/components/responses/Error", description: "The subscriber is not the token's, or the Host is foreign"}
        "409": {$ref: "#/components/responses/Error", description: "The subscriber has other filters, or another program holds it"}
        "410": {$ref: "#/components/responses/Error", description: The position has left the log}
        "500": {$ref: "#/components/responses/Error", description: "The log cannot be read, or the token's exclusions do not fit its tables"}
        "503": {$ref: "#/components/responses/Error", description: There are too many connections}
        "505": {$ref: "#/components/responses/Error", description: The request is in HTTP/1.0}
  /v1/subscribers/{name}/ack:
    post:
      summary: Stores a subscriber's position. An earlier one changes nothing
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
        - {name: position, in: query, required: true, schema: {$ref: "#/components/schemas/Position"}}
      responses:
        "200":
          description: The position is durable.
          content:
            application/json:
              schema:
                type: object
                required: [subscriber, position]
                properties:
                  subscriber: {type: string}
                  position: {$ref: "#/components/schemas/Position"}
        "400": {$ref: "#/components/responses/Error", description: The position is wrong}
        "401": {$ref: "#/components/responses/Error", description: The token is missing or unknown}
        "403": {$ref: "#/components/responses/Error", description: "The subscriber is not the token's, or the Host is foreign"}
        "404": {$ref: "#/components/responses/Error", description: There is no such subscriber}
        "409": {$ref: "#/components/responses/Error", description: Another program holds the subscriber}
        "413": {$ref: "#/components/responses/Error", description: The request has a large body}
  /v1/tables:
    get:
      summary: The latest description of each table that the token may read
      responses:
        "200":
          description: The tables.
          content:
            application/json:
              schema:
                type: object
                required: [tables]
                properties:
                  tables: {type: array, items: {$ref: "#/components/schemas/Table"}}
        "400": {$ref: "#/components/responses/Error", description: It takes no parameters}
        "401": {$ref: "#/components/responses/Error", description: The token is missing or unknown}
        "403": {$ref: "#/components/responses/Error", description: The Host is foreign}
        "500": {$ref: "#/components/responses/Error", description: "The log cannot be read, or the token's exclusions do not fit its tables"}
  /metrics:
    get:
      summary: Metrics for Prometheus
      responses:
        "200": {description: The metrics., content: {text/plain: {schema: {description: Prometheus text}}}}
        "401": {$ref: "#/components/responses/Error", description: The token is missing or unknown}
  /healthz:
    get:
      summary: Whether the log can be read
      security: []
      responses:
        "200": {description: It can., content: {application/json: {schema: {type: object, required: [status]}}}}
        "403": {$ref: "#/components/responses/Error", description: The Host is foreign}
        "503": {$ref: "#/components/responses/Error", description: "It cannot, or there are too many connections"}
  /v1/openapi.yaml:
    get:
      summary: This description
      security: []
      responses:
        "200": {description: The description., content: {application/yaml: {schema: {description: OpenAPI 3.1}}}}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  responses:
    Error:
      description: The cause, and the way out.
      content:
        application/json:
          schema:
            type: object
            required: [error, hint]
            properties:
              error: {type: string, minLength: 1}
              hint: {type: string, minLength: 1}
  schemas:
    Position: {type: string, pattern: "^[0-9A-F]+/[0-9A-F]+$", examples: [0/1A2B3C8]}
    Table:
      type: object
      required: [schema, table, table_id, key, columns]
      properties:
        schema: {type: string}
        table: {type: string}
        table_id: {type: integer}
        key: {type: array, items: {type: string}}
        columns:
          type: array
          items:
            type: object
            required: [id, name, type, not_null]
            properties:
              id: {type: integer}
              name: {type: string}
              type: {type: string}
              not_null: {type: boolean}
