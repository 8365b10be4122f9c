"""What the stand-in answers to each request of the client."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field

import yaml

NOW = "2026-01-01T00:00:00.000Z"
API = r"/api/(?P<kind>model|dataset|space)s/(?P<name>[^/]+/[^/]+)"
PAGE = r"/(?:(?P<kind>dataset|space)s/)?(?P<name>[^/]+/[^/]+)"
COLLECTION = r"/api/collections/(?P<slug>[^/]+/[^/]+)"
ROUTES = []


def route(method, pattern):
    def register(handler):
        ROUTES.append((method, re.compile(pattern), handler))
        return handler

    return register


def git_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def is_large(path):
    return path.endswith((".safetensors", ".bin", ".onnx"))


@dataclass
class Reply:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


class Refusal(Exception):
    def __init__(self, status, message, code=None, **body):
        self.reply = Reply({"error": message, **body}, status, {"X-Error-Code": code} if code else {})


@dataclass
class Request:
    user: str | None
    query: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Repository:
    def __init__(self, kind, name, private, files, sdk=None):
        self.kind = kind
        self.name = name
        self.private = private
        self.sdk = sdk
        self.commits = {}
        self.commit_sizes = []  # the number of files that each commit added or deleted
        self.tags = {}
        self.pull_requests = []
        self.refs = {}  # the last commit of each pull request, by `refs/pr/NUMBER`
        self.runtime = {"stage": "RUNNING"}
        self.history = [self.store({".gitattributes": b"*.safetensors filter=lfs\n", **files})]

    def store(self, files):
        commit = hashlib.sha1(f"{id(self)} {self.name} {len(self.commits)}".encode()).hexdigest()
        self.commits[commit] = files
        return commit

    def commit_of(self, revision):
        named = {None: self.history[-1], "main": self.history[-1], **self.tags, **self.refs}
        commit = named.get(revision, revision)
        if commit not in self.commits:
            raise Refusal(404, f"Invalid rev id: {revision}", "RevisionNotFound")
        return commit

    def files(self, revision=None):
        return self.commits[self.commit_of(revision)]

    def accept(self, pull_request):
        self.history.append(self.store(self.files() | pull_request["files"]))
        pull_request["status"] = "merged"

    @property
    def page(self):
        return self.name if self.kind == "model" else f"{self.kind}s/{self.name}"


@route("GET", "/api/whoami-v2")
def whoami(hub, request):
    if not request.user:
        raise Refusal(401, "Invalid credentials in Authorization header")
    return {"type": "user", "name": request.user, "orgs": []}


@route("POST", "/api/repos/create")
def create(hub, request):
    whoami(hub, request)
    body = request.json
    kind = body.get("type", "model")
    name = f"{body.get('organization') or request.user}/{body['name']}"
    if (kind, name) in hub.repos:
        raise Refusal(
            409, "You already created this repo", url=f"{hub.endpoint}/{hub.repos[kind, name].page}"
        )
    if body.get("sdk") == "gradio" and not hub.paid:
        raise Refusal(402, "Gradio Spaces need a paid plan")
    starters = {"gradio": ["README.md"], "static": ["README.md", "index.html", "style.css"]}
    files = dict.fromkeys(starters.get(body.get("sdk"), ()), b"The Hub's own starter file\n")
    repo = hub.repos[kind, name] = Repository(
        kind, name, body.get("visibility") == "private", files, body.get("sdk")
    )
    return {"url": f"{hub.endpoint}/{repo.page}"}


@route("POST", "/api/validate-yaml")
def validate_card(hub, request):
    matter = re.match(r"---\n(.*?)\n---\n", request.json["content"], re.DOTALL)
    try:
        metadata = yaml.safe_load(matter[1]) if matter else {}
    except yaml.YAMLError as error:
        raise Refusal(400, "Invalid metadata", errors=[{"message": str(error)}]) from error
    if len(metadata.get("short_description", "")) > 60:
        raise Refusal(400, "Invalid metadata", errors=[{"message": "short_description is too long"}])
    return {}


@route("GET", API + "(?:/revision/(?P<revision>[^/]+))?")
def info(hub, request, repo, revision):
    siblings = [{"rfilename": path} for path in repo.files(revision)]
    return {"id": repo.name, "sha": repo.commit_of(revision), "private": repo.private, "siblings": siblings}


@route("GET", API + "/runtime")
def runtime(hub, request, repo):
    return repo.runtime


@route("PUT", API + "/settings")
def settings(hub, request, repo):
    repo.private = request.json["visibility"] == "private"
    return {}


@route("GET", API + "/refs")
def refs(hub, request, repo):
    tags = [{"name": tag, "ref": f"refs/tags/{tag}", "targetCommit": at} for tag, at in repo.tags.items()]
    main = {"name": "main", "ref": "refs/heads/main", "targetCommit": repo.history[-1]}
    return {"branches": [main], "tags": tags, "converts": []}


@route("GET", API + "/tree/(?P<revision>[^/]+)(?:/(?P<folder>.+))?")
def tree(hub, request, repo, revision, folder):
    prefix = f"{folder}/" if folder else ""
    recursive = request.query.get("recursive", [""])[0].lower() == "true"
    entries = {}
    for path, content in repo.files(revision).items():
        if not path.startswith(prefix):
            continue
        first, _, rest = path.removeprefix(prefix).partition("/")
        if rest:
            entries[prefix + first] = {"type": "directory", "path": prefix + first, "oid": "0" * 40}
        if recursive or not rest:
            entries[path] = {"type": "file", "path": path, "size": len(content), "oid": git_id(content)}
            if is_large(path):
                lfs = {"oid": sha256(content), "size": len(content), "pointerSize": 134}
                entries[path] |= {"oid": git_id(lfs["oid"].encode()), "lfs": lfs}
    if folder and not entries:
        raise Refusal(404, f"{folder} does not exist", "EntryNotFound")
    return list(entries.values())


@route("POST", API + "/preupload/(?P<revision>[^/]+)")
def preupload(hub, request, repo, revision):
    stored = repo.files(revision)
    files = []
    for path in (file["path"] for file in request.json["files"]):
        files.append(
            {"path": path, "uploadMode": "lfs" if is_large(path) else "regular", "shouldIgnore": False}
        )
        if path in stored:
            files[-1]["oid"] = (sha256 if is_large(path) else git_id)(stored[path])
    return {"files": files}


@route("POST", PAGE + r"\.git/info/lfs/objects/batch")
def large_file_batch(hub, request, repo):
    objects = request.json["objects"]
    for large_file in objects:
        if large_file["oid"] not in hub.large_files:
            large_file["actions"] = {"upload": {"href": f"{hub.endpoint}/storage/{large_file['oid']}"}}
    return {"objects": objects}


@route("PUT", "/storage/(?P<oid>[0-9a-f]+)")
def store_large_file(hub, request, oid):
    if sha256(request.body) != oid:
        raise Refusal(400, "The content does not have that hash")
    hub.large_files[oid] = request.body
    return {}


@route("POST", API + "/commit/(?P<revision>[^/]+)")
def commit(hub, request, repo, revision):
    whoami(hub, request)
    header, *operations = (json.loads(line) for line in request.body.splitlines())
    parent = repo.commit_of(revision)
    if header["value"].get("parentCommit", parent) != parent:
        raise Refusal(412, "A commit has happened since")
    files = dict(repo.files(revision))
    added = {}
    for kind, file in ((operation["key"], operation["value"]) for operation in operations):
        if kind == "file":
            added[file["path"]] = base64.b64decode(file["content"])
        elif kind == "lfsFile":
            added[file["path"]] = hub.large_files[file["oid"]]
        elif files.pop(file["path"], None) is None:
            raise Refusal(404, "A file with this name doesn't exist", "EntryNotFound")
    if b"\nsdk: gradio" in added.get("README.md", b"") and not hub.paid:
        raise Refusal(402, "Gradio Spaces need a paid plan")
    commit_id = repo.store(files | added)
    repo.commit_sizes.append(len(operations))
    reply = {"commitOid": commit_id, "commitUrl": f"{hub.endpoint}/{repo.page}/commit/{commit_id}"}
    if "create_pr" in request.query:
        number = len(repo.pull_requests) + 1
        repo.pull_requests.append(
            {"num": number, "title": header["value"]["summary"], "status": "open", "files": added}
            | {"author": {"name": request.user}, "repo": {"name": repo.name, "type": repo.kind}}
        )
        repo.refs[f"refs/pr/{number}"] = commit_id
        reply["pullRequestUrl"] = f"{hub.endpoint}/{repo.page}/discussions/{number}"
    elif revision == "main":
        repo.history.append(commit_id)
    else:
        repo.pull_requests[int(revision.removeprefix("refs/pr/")) - 1]["files"].update(added)
        repo.refs[revision] = commit_id
    return reply


@route("GET", API + "/discussions")
def discussions(hub, request, repo):
    matching = [
        {**pull_request, "files": None, "createdAt": NOW, "isPullRequest": True}
        for pull_request in repo.pull_requests
        if request.query.get("status", [pull_request["status"]]) == [pull_request["status"]]
    ]
    return {"discussions": matching, "count": len(matching), "start": 0}


@route("GET", API + r"/discussions/(?P<number>\d+)")
def discussion(hub, request, repo, number):
    pull_request = repo.pull_requests[int(number) - 1]
    details = {"files": None, "createdAt": NOW, "isPullRequest": True, "events": [], "filesWithConflicts": []}
    return pull_request | details | {"changes": {"base": "refs/heads/main"}}


@route("POST", API + r"/discussions/(?P<number>\d+)/merge")
def merge(hub, request, repo, number):
    repo.accept(repo.pull_requests[int(number) - 1])
    return {}


@route("POST", API + "/tag/(?P<revision>[^/]+)")
def tag(hub, request, repo, revision):
    if request.json["tag"] in repo.tags:
        raise Refusal(409, "Tag reference exists already")
    repo.tags[request.json["tag"]] = repo.commit_of(revision)
    return {}


@route("GET", PAGE + "/resolve/(?P<revision>[^/]+)/(?P<path>.+)")
def resolve(hub, request, repo, revision, path):
    headers = {"X-Repo-Commit": repo.commit_of(revision)}
    content = repo.files(revision).get(path)
    if content is None:
        return Reply({"error": "Entry not found"}, 404, headers | {"X-Error-Code": "EntryNotFound"})
    return Reply(content, headers=headers | {"ETag": f'"{(sha256 if is_large(path) else git_id)(content)}"'})


@route("POST", "/api/collections")
def create_collection(hub, request):
    body = request.json
    if len(body["title"]) > 60 or len(body.get("description", "")) > 150:
        raise Refusal(400, "The title or the description is too long")
    slug = f"{body['namespace']}/{re.sub('[^a-z0-9]+', '-', body['title'].lower())}-{'0' * 24}"
    if slug in hub.collections:
        raise Refusal(409, "You already have a collection with this title", slug=slug)
    hub.collections[slug] = body | {"slug": slug, "owner": {"name": body["namespace"]}, "items": []}
    hub.collections[slug] |= {"lastUpdated": NOW, "position": 0, "theme": "green", "upvotes": 0}
    return hub.collections[slug]


@route("GET", COLLECTION)
def collection(hub, request, slug):
    return hub.collections[slug]


@route("PATCH", COLLECTION)
def update_collection(hub, request, slug):
    hub.collections[slug] |= request.json
    return {"data": hub.collections[slug]}


@route("POST", COLLECTION + "/items")
def add_item(hub, request, slug):
    items = hub.collections[slug]["items"]
    item = request.json["item"]
    hub.visible(request, item["type"], item["id"])
    if any(item.items() <= other.items() for other in items):
        raise Refusal(409, "The item is already in the collection")
    note = {"note": {"text": request.json["note"]}} if "note" in request.json else {}
    items.append(item | note | {"_id": str(len(items)), "position": len(items)})
    return hub.collections[slug]


@route("PATCH", COLLECTION + r"/items/(?P<position>\d+)")
def update_item(hub, request, slug, position):
    hub.collections[slug]["items"][int(position)]["note"] = {"text": request.json["note"]}
    return {}
