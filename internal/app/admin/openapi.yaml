openapi: 3.0.3
info:
  title: Onceward admin API
  version: "1"
  description: |
    Look up events, idempotency keys and uploads, and act on those that need a person.
    Times are RFC 3339. Later versions may add fields to replies. An unknown or repeated query parameter is a 400.
    With Accept-Language: zh-CN, concerns, advice, notes, errors and the headings of an export are in Chinese.

    A token with the role viewer may read, and one with the role operator may also act. The role app reaches
    expected orders and files alone. Only the admin token may take a backup or reload.

    Beside these paths, files/ is a tus 1.0 endpoint for the tenant "console", on a server that takes uploads.
  license: {name: Apache-2.0}
servers:
  - url: /api/v1
security:
  - token: []

paths:
  /overview:
    get:
      operationId: getOverview
      summary: Counts, and what needs attention
      parameters:
        - {name: brief, in: query, description: "Leaves sources empty, and keeps five concerns of each kind and one that counts the rest.", schema: {type: boolean}}
      responses:
        "200": {description: The overview., content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /activity:
    get:
      operationId: getActivity
      summary: What the answering node did lately, in 60 steps
      parameters:
        - {name: minutes, in: query, schema: {type: integer, enum: [5, 15, 60], default: 5}}
      responses:
        "200": {description: The counts., content: {application/json: {schema: {$ref: "#/components/schemas/Activity"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /search:
    get:
      operationId: search
      summary: Find records by order number, business key, idempotency key or id
      parameters:
        - {name: q, in: query, required: true, description: "Matched exactly after trimming spaces or, failing that, quotes.", schema: {type: string, maxLength: 16384}}
        - {name: scope, in: query, description: Keeps only the key of this scope., schema: {type: string}}
      responses:
        "200": {description: Every match., content: {application/json: {schema: {$ref: "#/components/schemas/Found"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /story:
    get:
      operationId: getStories
      summary: All that is known of the orders with an order, transaction or refund number
      parameters:
        - {name: number, in: query, required: true, schema: {type: string, maxLength: 16384}}
      responses:
        "200": {description: A story for each merchant that has the number., content: {application/json: {schema: {$ref: "#/components/schemas/Stories"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /sources:
    get:
      operationId: listSources
      summary: This node's sources, those whose certificates expire soonest first
      parameters:
        - {name: q, in: query, description: A part of the name., schema: {type: string}}
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/SourcePage"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /events:
    get:
      operationId: listEvents
      summary: List events, the latest received first
      parameters:
        - $ref: "#/components/parameters/eventState"
        - $ref: "#/components/parameters/order"
        - $ref: "#/components/parameters/source"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/merchant"
        - $ref: "#/components/parameters/destination"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/zone"
        - $ref: "#/components/parameters/by"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/EventPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /events/totals:
    get:
      operationId: getTotals
      summary: Count the events of a list, and add up their amounts
      parameters:
        - $ref: "#/components/parameters/eventState"
        - $ref: "#/components/parameters/order"
        - $ref: "#/components/parameters/source"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/merchant"
        - $ref: "#/components/parameters/destination"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/zone"
        - $ref: "#/components/parameters/by"
        - {name: quick, in: query, description: "Stops after about 2,000 events, and then sets count.more.", schema: {type: boolean}}
      responses:
        "200": {description: The totals., content: {application/json: {schema: {$ref: "#/components/schemas/Totals"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /events/export:
    get:
      operationId: exportEvents
      summary: The events of a list as CSV, for a spreadsheet
      description: >-
        A failure after the first byte cuts the connection. An event that cannot be read has a row with
        the state "unreadable", and the trailer Onceward-Unreadable counts those rows.
      parameters:
        - $ref: "#/components/parameters/eventState"
        - $ref: "#/components/parameters/order"
        - $ref: "#/components/parameters/source"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/merchant"
        - $ref: "#/components/parameters/destination"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/zone"
        - $ref: "#/components/parameters/by"
      responses:
        "200": {description: UTF-8 with a byte order mark., content: {text/csv: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Problem"}
  /events/{id}:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: getEvent
      summary: One event, with its data, notice, receipts and attempts
      responses:
        "200": {description: The event., content: {application/json: {schema: {$ref: "#/components/schemas/Event"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /events/{id}/redeliver:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: redeliverEvent
      summary: Make an event due now, under the same id
      description: It goes to the destinations that have not accepted it or, if all have, to all of them.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                destination: {type: string, description: The one destination that is to get it.}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}
  /events/{id}/settle:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: settleConflict
      summary: Deliver a conflicting event under its own id, or dismiss it
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [verdict]
              properties:
                verdict: {type: string, enum: [deliver, dismiss]}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}
  /events/redeliver:
    post:
      operationId: redeliverEvents
      summary: Redeliver every event of a selection
      description: Answers when all are queued. If it is cut short, those that were done stay done.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Selection"}}}
      responses:
        "200": {description: How many events were queued., content: {application/json: {schema: {$ref: "#/components/schemas/Affected"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /events/dismiss:
    post:
      operationId: dismissEvents
      summary: Give up the dead or pending deliveries to one destination
      description: The selection must name the destination. The events stay, and can still be redelivered.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Selection"}}}
      responses:
        "200": {description: How many were dismissed., content: {application/json: {schema: {$ref: "#/components/schemas/Affected"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /alerts/test:
    post:
      operationId: testAlerts
      summary: Post a test message to each of this node's alert targets
      description: With no target the answer is 409. After three tests in a row it is 429, but for one each 30 seconds.
      responses:
        "200":
          description: The only page, with a result for each target.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  next: {type: string}
                  items:
                    type: array
                    items:
                      type: object
                      required: [number, format]
                      properties:
                        number: {type: integer, description: "The target's position in the configuration, from 1."}
                        format: {type: string, enum: [dingtalk, feishu, wecom, slack, json]}
                        error: {type: string, description: Absent if the target accepted the message.}
        default: {$ref: "#/components/responses/Problem"}
  /reload:
    post:
      operationId: reload
      summary: Make this node read its configuration again, as SIGHUP does
      description: If anything in it is wrong, the answer is 422 and nothing changes.
      responses:
        "200":
          description: What the node now has.
          content:
            application/json:
              schema:
                type: object
                required: [sources, destinations, needs_restart]
                properties:
                  sources: {type: integer}
                  destinations: {type: integer, description: The named ones.}
                  needs_restart: {type: array, items: {type: string}, description: Changed sections and settings that were not taken.}
        default: {$ref: "#/components/responses/Problem"}
  /refusals:
    get:
      operationId: listRefusals
      summary: Refused notices by source and cause, the most recent first
      description: With no limit, all are in one page.
      parameters:
        - {name: source, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/RefusalPage"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /expected:
    get:
      operationId: listExpected
      summary: List expected orders and refunds, the latest first
      parameters:
        - {name: state, in: query, schema: {$ref: "#/components/schemas/ExpectedState"}}
        - {name: source, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/order"
        - {name: overdue, in: query, description: Only those still waiting 15 minutes after their expiry., schema: {type: boolean}}
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/ExpectedPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: expect
      summary: Ask the provider about an order or a refund unless a notice tells of it first
      description: A repeat changes nothing. One with another amount is a 409.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Expectation"}}}}
      responses:
        "200": {description: It is durable., content: {application/json: {schema: {$ref: "#/components/schemas/Expected"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /expected/{id}:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: getExpected
      summary: One expected order or refund
      responses:
        "200": {description: The record., content: {application/json: {schema: {$ref: "#/components/schemas/Expected"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /expected/{id}/cancel:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: cancelExpected
      summary: Stop asking about one that is waiting, or take note of a wrong amount
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}

  /statements:
    get:
      operationId: listStatements
      summary: List the reports of statements, the latest day first
      description: Their differences are left out. Dates are in UTC+8.
      parameters:
        - {name: source, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/ReportPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: checkStatement
      summary: Check a provider's statement file
      description: A file that cannot be read, is cut short or is another merchant's is a 400 that names the line.
      parameters:
        - {name: source, in: query, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/reportLimit"
      requestBody:
        required: true
        description: CSV, gzip or zip, of up to 2 GiB. Its media type is ignored.
        content: {"*/*": {}}
      responses:
        "200": {description: The report., content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /statements/fetch:
    post:
      operationId: fetchStatement
      summary: Fetch one day's statement now, and check it
      description: If the provider has no file to give yet, the answer is 502 provider-failed.
      parameters:
        - $ref: "#/components/parameters/reportLimit"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [source, date]
              properties:
                source: {type: string}
                date: {type: string, example: "2027-01-01"}
      responses:
        "200": {description: The report., content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /statements/awaited:
    get:
      operationId: listAwaitedStatements
      summary: List the statements that have yet to be fetched, the latest day first
      parameters:
        - {name: source, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/AwaitedPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /statements/awaited/{id}/cancel:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: cancelAwaitedStatement
      summary: Stop trying to fetch a statement
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}
  /statements/{id}:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: getStatement
      summary: One report, with its differences as they now stand
      parameters:
        - $ref: "#/components/parameters/reportLimit"
      responses:
        "200": {description: The report., content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /statements/{id}/explain:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: explainStatement
      summary: Mark all of a statement's open differences as explained
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Explaining"}}}}
      responses:
        "200": {description: How many there were., content: {application/json: {schema: {type: object, required: [count], properties: {count: {type: integer}}}}}}
        default: {$ref: "#/components/responses/Problem"}
  /differences:
    get:
      operationId: listDifferences
      summary: List differences between statements and events, the earliest first
      parameters:
        - {name: statement, in: query, description: A report's id., schema: {type: string}}
        - {name: state, in: query, description: "By default open or, with a statement or an order, any but pending.", schema: {$ref: "#/components/schemas/DifferenceState"}}
        - {name: kind, in: query, schema: {$ref: "#/components/schemas/DifferenceKind"}}
        - {name: source, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/order"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/DifferencePage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /differences/export:
    get:
      operationId: exportDifferences
      summary: The same as CSV for a spreadsheet
      parameters:
        - {name: zone, in: query, description: "Of the times: a name or an offset. +08:00 by default.", schema: {type: string}}
        - {name: statement, in: query, description: A report's id., schema: {type: string}}
        - {name: state, in: query, description: "By default open or, with a statement or an order, any but pending.", schema: {$ref: "#/components/schemas/DifferenceState"}}
        - {name: kind, in: query, schema: {$ref: "#/components/schemas/DifferenceKind"}}
        - {name: source, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/order"
      responses:
        "200": {description: Every one that is selected., content: {text/csv: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Problem"}
  /differences/{id}:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: getDifference
      summary: One difference
      responses:
        "200": {description: The difference., content: {application/json: {schema: {$ref: "#/components/schemas/Difference"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /differences/{id}/explain:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: explainDifference
      summary: Mark a difference as explained. The first explanation stands
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Explaining"}}}}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}

  /keys:
    get:
      operationId: listKeys
      summary: List idempotency keys
      description: Unknown and running keys come latest first, and done keys in no set order. With no state, the three follow one another.
      parameters:
        - {name: state, in: query, schema: {$ref: "#/components/schemas/KeyState"}}
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/KeyPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /keys/{id}:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: getKey
      summary: One key, with the whole reply that it replays
      responses:
        "200": {description: The key., content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /keys/{id}/resolve:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: resolveKey
      summary: Say that an unknown key's effect happened, and what to replay
      description: A body that contradicts the status, Content-Encoding, Content-Length or a JSON Content-Type is refused.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [status]
              properties:
                attempt: {$ref: "#/components/schemas/Seen"}
                status: {type: integer, minimum: 200, maximum: 599}
                headers:
                  type: object
                  additionalProperties:
                    oneOf: [{type: string}, {type: array, items: {type: string}}]
                body: {description: A string is the body itself. Any other JSON value stands for its own text.}
                body_base64: {type: string, format: byte}
                not_kept: {type: boolean, description: Record the status alone. Retries get response-not-kept.}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}
  /keys/{id}/release:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: releaseKey
      summary: Free a key that is unknown or replays a status of 400 or more, so that the next call runs
      description: Takes the caller's word, even before the key's settling time.
      requestBody:
        content:
          application/json:
            schema: {type: object, additionalProperties: false, properties: {attempt: {$ref: "#/components/schemas/Seen"}}}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}

  /uploads:
    get:
      operationId: listUploads
      summary: List uploads, newest first
      description: With both a state and a tenant, a page can be short or empty before the last.
      parameters:
        - {name: tenant, in: query, description: Left out for every tenant's., schema: {type: string, minLength: 1}}
        - {name: state, in: query, schema: {$ref: "#/components/schemas/UploadState"}}
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/UploadPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /uploads/{id}:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: getUpload
      summary: One upload
      responses:
        "200": {description: The upload., content: {application/json: {schema: {$ref: "#/components/schemas/Upload"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /uploads/{id}/cancel:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: cancelUpload
      summary: End an unfinished upload and free its bytes
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}

  /tenants/{tenant}/files:
    parameters: [$ref: "#/components/parameters/tenant"]
    get:
      operationId: listFiles
      summary: List a tenant's finished files, the latest created first
      description: A page can be short or empty before the last.
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/UploadPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /tenants/{tenant}/files/{id}:
    parameters: [$ref: "#/components/parameters/tenant", $ref: "#/components/parameters/id"]
    get:
      operationId: readFile
      summary: The bytes of a tenant's file
      description: It takes Range and If-None-Match. A file that is another tenant's, deleted or moved away is a 404.
      responses:
        "200": {description: The file., content: {"*/*": {schema: {type: string, format: binary}}}}
        "206": {description: Part of it., content: {"*/*": {schema: {type: string, format: binary}}}}
        "304": {description: It has the ETag that was named.}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteFile
      summary: Delete a tenant's file, or end an unfinished upload
      description: A repeat is harmless. Another tenant's file is a 404.
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Problem"}

  /backup:
    get:
      operationId: getBackup
      summary: Stream a backup of the store, for onceward restore
      description: A failure after the first byte cuts the connection.
      responses:
        "200": {description: The backup., content: {application/gzip: {schema: {type: string, format: binary}}}}
        default: {$ref: "#/components/responses/Problem"}
  /openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: This document
      responses:
        "200": {description: This document., content: {application/yaml: {}}}
        default: {$ref: "#/components/responses/Problem"}
  /session:
    get:
      operationId: showSession
      summary: Say whose token or session made this call
      responses:
        "200":
          description: The token's name and role.
          content:
            application/json:
              schema:
                type: object
                required: [name, role]
                properties:
                  name: {type: string}
                  role: {type: string, enum: [viewer, operator, admin]}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: signIn
      summary: Trade the token for a console session of 12 hours
      description: Sets a cookie. Calls that send it, and the proof in the header Onceward-Proof, need no token.
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, additionalProperties: false, required: [token], properties: {token: {type: string}}}
      responses:
        "200":
          description: The session.
          content:
            application/json:
              schema:
                type: object
                required: [name, role, proof, expires]
                properties:
                  name: {type: string, description: "The token's name, or admin."}
                  role: {type: string, enum: [viewer, operator, admin]}
                  proof: {type: string}
                  expires: {$ref: "#/components/schemas/Time"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: signOut
      summary: End the session on every node, and remove its cookie
      description: After a 503 the session has ended on this node, which tells the others once the store is back.
      security: []
      responses:
        "204": {description: Ended.}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}

  parameters:
    id: {name: id, in: path, required: true, schema: {type: string}}
    tenant: {name: tenant, in: path, required: true, schema: {type: string}}
    cursor: {name: cursor, in: query, description: The next of an earlier page of the same list., schema: {type: string}}
    eventState: {name: state, in: query, schema: {$ref: "#/components/schemas/EventState"}}
    order: {name: order, in: query, description: The merchant's order number., schema: {type: string}}
    source: {name: source, in: query, description: "With no times, a list is in the order of the events' timestamps.", schema: {type: string}}
    type: {name: type, in: query, description: "A type, or the start of one and a *.", schema: {type: string}}
    merchant: {name: merchant, in: query, schema: {type: string}}
    destination: {name: destination, in: query, description: The state is then that of the delivery there., schema: {type: string}}
    from: {name: from, in: query, schema: {$ref: "#/components/schemas/From"}}
    until: {name: until, in: query, schema: {$ref: "#/components/schemas/Until"}}
    zone: {name: zone, in: query, schema: {$ref: "#/components/schemas/Zone"}}
    by: {name: by, in: query, schema: {$ref: "#/components/schemas/By"}}
    reportLimit: {name: limit, in: query, description: The most differences in the report., schema: {type: integer, minimum: 0, maximum: 10000, default: 10000}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}

  responses:
    Done:
      description: The action is durable.
      content:
        application/json:
          schema:
            type: object
            required: [id, action]
            properties:
              id: {type: string}
              action: {type: string, enum: [redeliver, settle, resolve, release, cancel, delete, explain]}
    Problem:
      description: A refusal, in the form of RFC 9457.
      content:
        application/problem+json:
          schema:
            type: object
            required: [status, code, detail]
            properties:
              status: {type: integer}
              title: {type: string}
              detail: {type: string}
              code:
                type: string
                description: |
                  bad-request (400) is also an unknown or repeated parameter, or an unknown field in the body.
                  forbidden (403) is beyond the token's role, and cross-origin (403) an action from another origin's page.
                  wrong-state (409) is an action that the record's state does not allow, and changed (409) one on a key
                  that is no longer at the attempt named. After store-unavailable (503) an action may or may not have been applied.
                enum: [bad-request, unauthorized, forbidden, cross-origin, reload-failed, not-found, method-not-allowed, wrong-state, changed, body-too-large, overloaded, internal, store-unavailable, provider-failed]

  schemas:
    Time: {type: string, format: date-time}
    From: {type: string, description: "At or after a time, or the start of a date.", example: "2026-01-01"}
    Until: {type: string, description: "Before a time, or up to the end of a date.", example: "2026-01-31"}
    Zone: {type: string, description: "For dates, times with no offset, and exports: a name or an offset. UTC by default.", example: Asia/Shanghai}
    By: {type: string, enum: [received, timestamp], description: "The time that from and until mean. For timestamp, the provider's, a list needs a source and no order."}
    Seen: {type: string, description: "The key's attempt, as it was shown. If the key has moved on since, the answer is 409 changed."}
    Next: {type: string, description: "The cursor of the next page. A page can be short or empty before the end, where this is empty."}
    Headers: {type: object, additionalProperties: {type: array, items: {type: string}}}

    EventState: {type: string, enum: [pending, delivered, dead, conflict, dismissed, unmatched]}
    Unreadable:
      type: integer
      description: Counts the events that may belong in the answer, but are damaged or from a later release. The log has their ids.
    EventPage:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Event"}}
        next: {$ref: "#/components/schemas/Next"}
        reached: {type: string, format: date-time, description: "On a page that is short because its filter has no index, how far back it looked."}
        unreadable: {$ref: "#/components/schemas/Unreadable"}
    Selection:
      type: object
      additionalProperties: false
      required: [state]
      properties:
        state:
          type: string
          enum: [dead, delivered, dismissed, unmatched, pending]
          description: Redelivery takes all but pending. With a destination, unmatched means every event that was never meant for it.
        destination: {type: string}
        source: {type: string}
        type: {type: string}
        merchant: {type: string}
        order: {type: string}
        from: {$ref: "#/components/schemas/From"}
        until: {$ref: "#/components/schemas/Until"}
        zone: {$ref: "#/components/schemas/Zone"}
        by: {$ref: "#/components/schemas/By"}
    Sums:
      type: array
      items:
        type: object
        required: [currency, live, count, minor, amount_text]
        properties:
          currency: {type: string}
          live: {type: boolean}
          type: {type: string, description: Absent from a net sum.}
          count: {type: integer}
          minor: {type: integer}
          amount_text: {type: string}
    Totals:
      type: object
      description: sums has one for each currency, mode and type. net is payment.succeeded less refund.succeeded.
      required: [count, left_out, unreadable, sums, net, as_of]
      properties:
        count: {$ref: "#/components/schemas/Count"}
        left_out: {type: integer, description: "Conflicting and held notices, which are counted but in no sum."}
        unreadable: {$ref: "#/components/schemas/Unreadable"}
        sums: {$ref: "#/components/schemas/Sums"}
        net: {$ref: "#/components/schemas/Sums"}
        from: {type: string, format: date-time, description: The first moment that is included.}
        until: {type: string, format: date-time, description: The first moment that is not.}
        as_of: {$ref: "#/components/schemas/Time"}
    Stories:
      type: object
      required: [orders, more]
      properties:
        more: {type: boolean, description: "Some events were left out, so the sums may be short."}
        unreadable: {$ref: "#/components/schemas/Unreadable"}
        orders:
          type: array
          items:
            type: object
            required: [source, events, sums, net]
            properties:
              order: {type: string}
              transaction: {type: string}
              merchant: {type: string}
              source: {type: string}
              expected: {type: array, items: {$ref: "#/components/schemas/Expected"}}
              differences: {type: array, items: {$ref: "#/components/schemas/Difference"}}
              statements: {type: array, description: The checks of its days that found no difference in it., items: {$ref: "#/components/schemas/Report"}}
              events: {type: array, description: "Oldest first, with their timelines but no data or notice.", items: {$ref: "#/components/schemas/Event"}}
              sums: {$ref: "#/components/schemas/Sums"}
              net: {$ref: "#/components/schemas/Sums"}
    Affected: {type: object, required: [count], properties: {count: {type: integer}}}
    Amount:
      type: object
      required: [minor, currency]
      properties:
        minor: {type: integer, format: int64}
        currency: {type: string}
    Delivery:
      type: object
      description: Where an event stands with one destination.
      required: [destination, state, attempt_count]
      properties:
        destination: {type: string, description: A named destination or "default".}
        state: {type: string, enum: [pending, delivered, dead, dismissed]}
        settled: {$ref: "#/components/schemas/Time"}
        next_attempt: {$ref: "#/components/schemas/Time"}
        waiting_for: {type: string, enum: [earlier-event, destination-down, no-destination], description: The last two are as this node sees it.}
        behind: {type: string, description: The id of the earlier event that must go first.}
        attempt_count: {type: integer}
        last_error: {type: string}
    Event:
      type: object
      description: Lists leave out data, notice, receipts, attempts, actions and conflicts.
      required: [id, state, type, timestamp, source, key, live, received, repeats, attempt_count, deliveries]
      properties:
        id: {type: string}
        state: {$ref: "#/components/schemas/EventState"}
        type: {type: string}
        timestamp: {$ref: "#/components/schemas/Time"}
        source: {type: string}
        provider: {type: string}
        origin: {type: string, enum: [notice, query, statement], description: How a provider first told of it.}
        key: {type: string, description: The readable business key.}
        live: {type: boolean}
        merchant: {type: string}
        order: {type: string}
        transaction: {type: string}
        refund: {type: string}
        amount: {$ref: "#/components/schemas/Amount"}
        sub_orders:
          type: array
          items:
            type: object
            properties:
              merchant: {type: string}
              order: {type: string}
              transaction: {type: string}
              amount: {$ref: "#/components/schemas/Amount"}
        held: {type: string, description: Why the notice was held for an operator.}
        replaced_by: {type: string, description: The id of the event that a held notice became.}
        deliveries: {type: array, items: {$ref: "#/components/schemas/Delivery"}}
        amount_text: {type: string, description: The amount with the decimals of ISO 4217., example: 10.00 CNY}
        weakly_authenticated: {type: boolean}
        conflicts_with: {type: string, description: The id of the earlier event that this one contradicts.}
        data: {description: The provider's own fields., nullable: true}
        received: {$ref: "#/components/schemas/Time"}
        settled: {$ref: "#/components/schemas/Time"}
        next_attempt: {$ref: "#/components/schemas/Time"}
        repeats: {type: integer, description: How many notices came after the first.}
        attempt_count: {type: integer}
        last_error: {type: string, description: Why the latest attempt failed.}
        pruned: {type: boolean, description: Retention has passed. The payload is gone and cannot be redelivered.}
        notice:
          type: object
          description: The provider's request, less any credentials in its headers.
          properties:
            headers: {$ref: "#/components/schemas/Headers"}
            body: {type: string}
            body_base64: {type: string, format: byte, description: In place of a body that is not UTF-8.}
        receipts:
          type: array
          description: The first arrival and the latest nine, oldest first.
          items:
            type: object
            required: [at, source]
            properties:
              at: {$ref: "#/components/schemas/Time"}
              source: {type: string}
              remote: {type: string}
        attempts:
          type: array
          description: Each destination's first attempt and latest nineteen, oldest first.
          items:
            type: object
            required: [destination, at, duration_ms]
            properties:
              destination: {type: string}
              at: {$ref: "#/components/schemas/Time"}
              duration_ms: {type: integer}
              status: {type: integer, description: Absent if there was no reply.}
              error: {type: string, description: Absent after a success.}
        actions:
          type: array
          description: What operators did, the first and the latest 49, oldest first.
          items:
            type: object
            required: [kind, at, was]
            properties:
              kind: {type: string, enum: [redeliver, dismiss, deliver]}
              at: {$ref: "#/components/schemas/Time"}
              by: {type: string, description: The name of the token.}
              destination: {type: string, description: Absent from a verdict on a conflict.}
              was: {$ref: "#/components/schemas/EventState"}
              since: {type: string, format: date-time, description: When the delivery had come to the state that it was in.}
        conflicts: {type: array, description: The latest 50 notices that contradict this event., items: {$ref: "#/components/schemas/Event"}}
        unreadable: {$ref: "#/components/schemas/Unreadable"}

    RefusalPage:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Refusal"}}
        total: {type: integer}
        next: {$ref: "#/components/schemas/Next"}
    Refusal:
      type: object
      description: The notices that one source turned away for one cause.
      required: [source, cause, advice, count, since, latest]
      properties:
        source: {type: string, description: Empty if the URL named no source.}
        cause: {type: string, example: signature}
        advice: {type: string}
        count: {type: integer, format: int64}
        since: {$ref: "#/components/schemas/Time"}
        latest:
          type: array
          description: The latest ten, the most recent first.
          items:
            type: object
            required: [at, remote, detail]
            properties:
              at: {$ref: "#/components/schemas/Time"}
              remote: {type: string}
              detail: {type: string, description: May quote text that an unauthenticated sender chose.}

    KeyState: {type: string, enum: [running, done, unknown]}
    KeyPage:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Key"}}
        next: {$ref: "#/components/schemas/Next"}
    Key:
      type: object
      description: A done key keeps only id, state, attempt, expires and outcome.
      required: [id, state]
      properties:
        id: {type: string}
        state: {$ref: "#/components/schemas/KeyState"}
        attempt: {type: string, description: Changes when the key runs again or gets an outcome. Send it with resolve and release.}
        decoded_body: {type: string, description: The text of an outcome that is compressed with gzip or deflate.}
        key: {type: string, description: The key as the caller gave it.}
        scope: {type: string, description: "The caller's key space, from scope_header or authorize_url."}
        method: {type: string, description: Absent for the key of a Go function.}
        path: {type: string}
        started: {$ref: "#/components/schemas/Time"}
        lease_end: {$ref: "#/components/schemas/Time"}
        settles: {type: string, format: date-time, description: Until this time the first attempt may still take effect.}
        expires: {$ref: "#/components/schemas/Time"}
        outcome:
          type: object
          description: Lists leave out the headers and body.
          required: [status]
          properties:
            status: {type: integer}
            headers: {$ref: "#/components/schemas/Headers"}
            body: {type: string}
            body_base64: {type: string, format: byte, description: In place of a body that is not UTF-8.}
            not_kept: {type: boolean}

    UploadState: {type: string, enum: [created, uploading, merging, completed, failed, cleaned]}
    UploadPage:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Upload"}}
        next: {$ref: "#/components/schemas/Next"}
    Upload:
      type: object
      required: [id, state, tenant, received, created]
      properties:
        id: {type: string}
        state: {$ref: "#/components/schemas/UploadState"}
        tenant: {type: string}
        name: {type: string, description: "The metadata's filename or, failing that, its name."}
        size: {type: integer, format: int64, description: Absent until the client declares it.}
        received: {type: integer, format: int64, description: Durable bytes.}
        metadata: {type: object, additionalProperties: {type: string}}
        sha256: {type: string}
        cause: {type: string, description: Why it failed or was cleaned.}
        partial: {type: boolean, description: A part for a concatenation. It raises no event.}
        event: {type: string, description: The id of a finished file's upload.completed event.}
        created: {$ref: "#/components/schemas/Time"}
        updated: {type: string, format: date-time, description: When it entered its state.}
        expires: {$ref: "#/components/schemas/Time"}

    Found:
      type: object
      required: [events, more_events, keys, uploads]
      properties:
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        number: {type: string, description: Set if the text is a number that has a story.}
        more_keys: {type: boolean, description: "Only the latest 1,000 running and unknown keys were compared. A scope finds any."}
        more_events: {type: boolean, description: The order may have more than the 50 events listed.}
        unreadable: {$ref: "#/components/schemas/Unreadable"}
        keys: {type: array, items: {$ref: "#/components/schemas/Key"}}
        uploads: {type: array, items: {$ref: "#/components/schemas/Upload"}}

    Source:
      type: object
      required: [name, provider]
      properties:
        name: {type: string}
        provider: {type: string}
        certificate_expires: {$ref: "#/components/schemas/Time"}
    SourcePage:
      type: object
      required: [items, next, total]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Source"}}
        next: {$ref: "#/components/schemas/Next"}
        total: {type: integer}

    Money:
      type: object
      required: [minor, currency]
      properties:
        minor: {type: integer, format: int64}
        currency: {type: string}
    Expectation:
      type: object
      additionalProperties: false
      required: [source, order, amount]
      properties:
        source: {type: string}
        order: {type: string}
        refund: {type: string, description: Expect this refund of the order in place of its payment.}
        merchant: {type: string, description: A service provider's sub-merchant.}
        amount: {$ref: "#/components/schemas/Money"}
        expires_in: {type: string, description: "By default 2h for an order and 7d for a refund; at most 90d.", example: 30m}
        close: {type: boolean, description: Close the order at the provider if it is unpaid when it expires.}
    ExpectedState: {type: string, enum: [waiting, paid, refunded, closed, expired, conflict, wrong-amount, cancelled]}
    ExpectedPage:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Expected"}}
        next: {$ref: "#/components/schemas/Next"}
    Expected:
      type: object
      required: [id, state, source, merchant, order, amount, amount_text, created, expires, queries]
      properties:
        id: {type: string}
        state: {$ref: "#/components/schemas/ExpectedState"}
        source: {type: string}
        merchant: {type: string}
        order: {type: string}
        refund: {type: string}
        amount: {$ref: "#/components/schemas/Money"}
        amount_text: {type: string}
        close: {type: boolean}
        created: {$ref: "#/components/schemas/Time"}
        expires: {$ref: "#/components/schemas/Time"}
        ended: {$ref: "#/components/schemas/Time"}
        next_query: {$ref: "#/components/schemas/Time"}
        queries: {type: integer, description: How many were answered.}
        status: {type: string, description: The provider's word in the last answer.}
        last_error: {type: string, description: Why the latest query failed.}
        event: {type: string, description: The id of the event that ended it.}
        history:
          type: array
          description: The first query and the latest nine, oldest first.
          items:
            type: object
            required: [at]
            properties:
              at: {$ref: "#/components/schemas/Time"}
              status: {type: string}
              error: {type: string}
    ReportPage:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Report"}}
        next: {$ref: "#/components/schemas/Next"}
    Report:
      type: object
      description: The counts are those of the latest check. Only open, and each difference's state, change after it.
      required: [id, source, fetched, checked, rows, matched, missing_here, missing_there, amount_differs, pending, open, totals]
      properties:
        id: {type: string, description: The same for the same rows of one account.}
        source: {type: string}
        date: {type: string, format: date}
        last_date: {type: string, format: date, description: For a file of several days.}
        fetched: {type: boolean, description: It has come from the provider's API.}
        checked: {$ref: "#/components/schemas/Time"}
        rows: {type: integer}
        matched: {type: integer}
        ignored: {type: integer, description: Rows that are neither payments nor refunds.}
        missing_here: {type: integer}
        missing_there: {type: integer}
        amount_differs: {type: integer}
        pending: {type: integer, description: What may yet prove to be no difference.}
        not_stored: {type: integer, description: "Differences past 100,000 of a kind, which are only counted."}
        open: {$ref: "#/components/schemas/Count"}
        totals:
          type: array
          items:
            type: object
            required: [currency, payments, paid, paid_text, refunds, refunded, refunded_text]
            properties:
              currency: {type: string}
              payments: {type: integer}
              paid: {type: integer, format: int64, description: In minor units.}
              paid_text: {type: string}
              refunds: {type: integer}
              refunded: {type: integer, format: int64}
              refunded_text: {type: string}
        differences: {type: array, items: {$ref: "#/components/schemas/Difference"}}
        more_differences: {type: boolean, description: /differences has the rest.}
    AwaitedPage:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Awaited"}}
        next: {$ref: "#/components/schemas/Next"}
    Awaited:
      type: object
      required: [id, source, date, late, attempts]
      properties:
        id: {type: string}
        source: {type: string}
        date: {type: string, format: date}
        late: {type: boolean, description: The day on which it should have come is over.}
        attempts: {type: integer}
        next_attempt: {$ref: "#/components/schemas/Time"}
        last_error: {type: string}
    DifferenceKind: {type: string, enum: [missing-here, missing-there, amount-differs]}
    DifferenceState: {type: string, enum: [pending, confirming, open, resolved, explained]}
    DifferencePage:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Difference"}}
        next: {$ref: "#/components/schemas/Next"}
    Difference:
      type: object
      required: [id, statement, source, kind, state, type, order, transaction, time, found]
      properties:
        id: {type: string}
        statement: {type: string}
        source: {type: string}
        kind: {$ref: "#/components/schemas/DifferenceKind"}
        state: {$ref: "#/components/schemas/DifferenceState"}
        line: {type: integer, description: The row's line in the file.}
        type: {type: string, enum: [payment.succeeded, refund.succeeded]}
        merchant: {type: string}
        order: {type: string}
        transaction: {type: string}
        refund: {type: string}
        time: {$ref: "#/components/schemas/Time"}
        statement_amount: {$ref: "#/components/schemas/Money"}
        statement_amount_text: {type: string}
        event_amount: {$ref: "#/components/schemas/Money"}
        event_amount_text: {type: string}
        event: {type: string}
        before_use: {type: boolean, description: "It is from before the source was in use, and is never delivered."}
        note: {type: string, description: What is known of the cause.}
        last_error: {type: string, description: Why the latest query failed.}
        found: {$ref: "#/components/schemas/Time"}
        explanation:
          type: object
          required: [by, note, at]
          properties:
            by: {type: string, description: The name of the token.}
            note: {type: string}
            at: {$ref: "#/components/schemas/Time"}
    Explaining:
      type: object
      additionalProperties: false
      required: [note]
      properties:
        note: {type: string, maxLength: 1000}

    Count:
      type: object
      required: [value]
      properties:
        value: {type: integer}
        more: {type: boolean, description: Counting stopped at its bound.}
    Overview:
      type: object
      required: [node, sources, counts, attention]
      properties:
        node:
          type: object
          required: [version, started, store, admin_only, gateway, takes_uploads]
          properties:
            version: {type: string}
            started: {$ref: "#/components/schemas/Time"}
            store: {type: string, description: The kind of store.}
            admin_only: {type: boolean}
            gateway: {type: boolean}
            takes_uploads: {type: boolean}
            free_disk: {type: integer, format: int64, description: Bytes free under the data folder.}
            reload_error: {type: string, description: Why the latest reload failed.}
            certificates:
              type: array
              description: Those of the listeners.
              items:
                type: object
                required: [setting, expires]
                properties:
                  setting: {type: string, enum: [tls, admin.tls]}
                  expires: {$ref: "#/components/schemas/Time"}
        sources: {type: array, items: {$ref: "#/components/schemas/Source"}}
        counts:
          type: object
          required: [pending_events, dead_events, conflicts, unmatched_events, running_keys, unknown_keys, active_uploads, failed_uploads, recent_refusals, backlog_seconds]
          properties:
            pending_events: {$ref: "#/components/schemas/Count"}
            dead_events: {$ref: "#/components/schemas/Count"}
            conflicts: {$ref: "#/components/schemas/Count"}
            waiting_orders: {$ref: "#/components/schemas/Count"}
            overdue_orders: {$ref: "#/components/schemas/Count"}
            wrong_amounts: {$ref: "#/components/schemas/Count"}
            open_differences: {$ref: "#/components/schemas/Count"}
            late_statements: {$ref: "#/components/schemas/Count"}
            unmatched_events: {$ref: "#/components/schemas/Count"}
            running_keys: {$ref: "#/components/schemas/Count"}
            unknown_keys: {$ref: "#/components/schemas/Count"}
            active_uploads: {$ref: "#/components/schemas/Count"}
            failed_uploads: {$ref: "#/components/schemas/Count"}
            recent_refusals: {$ref: "#/components/schemas/Count"}
            sources: {type: integer}
            backlog_seconds: {type: integer, description: The age of the oldest pending event.}
        attention:
          type: array
          description: Urgent things first.
          items:
            type: object
            required: [id, kind, urgent, title, advice]
            properties:
              id: {type: string, description: The same for as long as the concern lasts.}
              subject: {type: string, description: "The source, destination or setting concerned."}
              this_node: {type: boolean, description: Other nodes cannot see it.}
              detail: {type: string, description: "Unlike the title and advice, it may hold a user's data."}
              kind:
                type: string
                enum: [low-disk, reload-failed, destination-down, destination-failing, deliveries-retried, listener-certificate, unmatched, dead-letters, unknown-keys, conflicts, old-backlog, refused-notices, untyped-notices, failed-uploads, certificate, gateway-advice, statement-differences, wrong-amounts, overdue-orders, late-statements]
              urgent: {type: boolean}
              title: {type: string}
              advice: {type: string}
    Activity:
      type: object
      required: [end, step_seconds, series]
      properties:
        end: {type: string, format: date-time, description: When the last step ends. It may be unfinished.}
        step_seconds: {type: integer}
        series:
          type: object
          description: For each named series, the count in each step, oldest first.
          additionalProperties: {type: array, minItems: 60, maxItems: 60, items: {type: integer, format: int64}}
