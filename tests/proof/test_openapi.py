"""schemathesis against a real server: no 500, and no reply outside the OpenAPI document."""

from collections import Counter

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from support.processes import FORKED, serving
from support.service import KEY, rows

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


def furnish(client, receiver):
    """Something under each name and id, so that calls get past their 404."""
    client.put("/v1/channels/flights", json=receiver.channel()).raise_for_status()
    client.delete("/v1/monitors/flights")
    client.put("/v1/monitors/flights", json={"channels": ["flights"]}).raise_for_status()
    client.put("/v1/monitors/flights/reference", json=rows()).raise_for_status()
    client.post("/v1/monitors/flights/samples", json=rows(shift=3)).raise_for_status()
    (check,) = client.post("/v1/monitors/flights/checks").json()["items"]
    silence = client.post("/v1/silences", json={"monitor": "flights", "duration": "1h"}).json()
    return {
        "checks": check["id"],
        "alerts": client.get("/v1/alerts", params={"monitor": "flights"}).json()["items"][0]["id"],
        "silences": silence["id"],
        "keys": client.post("/v1/keys").json()["id"],
    }


def test_generated_requests_find_no_fault_and_no_reply_outside_the_document(database_url, receiver, tmp_path, long):
    statuses = Counter()
    # The server must call no generated URL. It sends no alerts, and every channel is given our receiver's address.
    with serving(tmp_path, program=FORKED, database_url=database_url, delivery_threads=0) as server:
        schema = schemathesis.openapi.from_dict(server.client.get("/openapi.json").json())
        operations = [found.ok() for found in schema.get_all_operations()]
        ids = furnish(server.client, receiver)

        def explore(operation, mode):
            @settings(max_examples=50 if long else 3, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
            @given(operation.as_strategy(generation_mode=mode), st.booleans())
            def run(case, made_up):
                if isinstance(case.body, dict) and isinstance(case.body.get("url"), str):
                    case.body["url"] = f"{receiver.url}/hook"
                if not made_up or operation.path.endswith("/test"):
                    known = {"name": "flights", "version": 1}
                    known["id"] = next((ids[part] for part in operation.path.split("/") if part in ids), 1)
                    case.path_parameters = {name: known[name] for name in case.path_parameters or {}}
                response = case.call(base_url=server.url, headers={"Authorization": f"Bearer {KEY}"})
                statuses[response.status_code] += 1
                case.validate_response(response, checks=CHECKS)

            run()

        for operation in operations:
            explore(operation, GenerationMode.POSITIVE)
            if operation.path_parameters or operation.query or operation.body:
                explore(operation, GenerationMode.NEGATIVE)
            if operation.method in ("put", "delete"):
                ids = furnish(server.client, receiver)
    print({"operations": len(operations), "requests": statuses.total(), "statuses": dict(sorted(statuses.items()))})
    assert statuses[200] > len(operations)
    assert statuses[422] > 0
