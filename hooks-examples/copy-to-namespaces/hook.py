"""Copies one Secret into every Namespace that a SecretCopy selects."""

import os

import uvicorn
from fastapi import FastAPI

app = FastAPI()


@app.post("/sync")
async def sync(request: dict) -> dict:
    origin = request["parent"]["spec"]["source"]
    source = next(iter(request["related"]["Secret.v1"].values()), None)
    if source is None:
        # Answering no children would delete every copy. With `error`, they stay.
        message = f"there is no Secret {origin['namespace']}/{origin['name']}"
        return {"error": {"reason": "NoSource", "message": message, "permanent": True}}
    if "{namespace}/{name}".format_map(origin) in request["children"]["Secret.v1"]:
        # Left out of the answer, it would be deleted.
        message = "the source is one of this SecretCopy's own copies"
        return {"error": {"reason": "SourceIsCopy", "message": message, "permanent": True}}

    copies = [
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"namespace": name, "name": origin["name"]},
            "type": source["type"],
            "data": source.get("data"),
        }
        for name, namespace in request["related"]["Namespace.v1"].items()
        if name != origin["namespace"] and namespace["status"]["phase"] == "Active"
    ]
    current = sum(copy.get("data") == source.get("data") for copy in request["children"]["Secret.v1"].values())
    return {"status": {"wanted": len(copies), "current": current}, "children": copies}


if __name__ == "__main__":
    host, port = os.environ.get("HOST", "127.0.0.1"), int(os.environ.get("PORT", "8080"))
    uvicorn.run(app, host=host, port=port, log_level="warning")
