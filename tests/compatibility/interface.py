"""The public interface as lines of text, each a fact that a later release must keep."""

import contextlib
import importlib
import inspect
import re
import subprocess
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

from google.protobuf import descriptor_pb2, text_format

import headrace
from tests.compatibility.state import write_trace
from tests.support.processes import BIN, ROOT, Daemon, eventually

MODULES = ("headrace", "headrace.mindspore", "headrace.ray", "headrace.torch")
ROUTES = (
    "/",
    "/healthz",
    "/metrics",
    "/api/v1/status",
    "/api/v1/activity",
    "/api/v1/channels",
    "/api/v1/jobs",
    "/api/v1/jobs/{job}",
    "/api/v1/jobs/{job}/dump",
    "/api/v1/jobs/{job}/passes",
    "/api/v1/jobs/{job}/proposals",
    "/api/v1/jobs/{job}/reports",
    "/api/v1/jobs/{job}/reports/{id}",
)


def breaks(old, new):
    """A fact may not go, and a command or function that was there may not require more."""
    found = [f"gone or changed: {fact}" for fact in old - new if " requires " not in fact]
    for fact in new - old:
        subject, requires, _ = fact.partition(" requires ")
        if requires and subject in old:
            found.append(f"newly required: {fact}")
    return sorted(found)


def everything():
    protos = [*ROOT.glob("proto/**/*.proto"), *ROOT.glob("server/*/stored.proto")]
    return {
        *proto_facts([ROOT / "proto", ROOT], protos),
        *flag_facts(),
        *command_facts(),
        *http_facts(),
        *(fact for name in MODULES for fact in python_facts(importlib.import_module(name))),
    }


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE).stdout


def proto_facts(folders, files):
    """What `buf breaking` compares in its strictest category, FILE."""
    arguments = [*(f"-I{folder}" for folder in folders), *files]
    encoded = subprocess.check_output(["protoc", "--descriptor_set_out=/dev/stdout", *arguments])
    for file in descriptor_pb2.FileDescriptorSet.FromString(encoded).file:
        options = text_format.MessageToString(file.options, as_one_line=True)
        yield f"proto file {file.name} {file.syntax or 'proto2'} {file.package} [{options}]"
        for each in (*file.message_type, *file.enum_type, *file.service):
            yield f"proto {file.package}.{each.name} is in {file.name}"
        yield from _type_facts(file.package, file.message_type, file.enum_type)
        for service in file.service:
            for rpc in service.method:
                request = "stream " * rpc.client_streaming + rpc.input_type[1:]
                response = "stream " * rpc.server_streaming + rpc.output_type[1:]
                level = rpc.options.idempotency_level
                yield (
                    f"proto {file.package}.{service.name}.{rpc.name}({request}) returns {response}"
                    + (f" idempotency={level}" if level else "")
                )


def _type_facts(scope, messages, enums):
    for kind, each in [*(("message", m) for m in messages), *(("enum", e) for e in enums)]:
        name = f"{scope}.{each.name}"
        yield f"proto {name} {kind}"
        yield from (f"proto {name} reserves {text}" for text in each.reserved_name)
        for numbers in each.reserved_range:
            yield f"proto {name} reserves {numbers.start} to {numbers.end - (kind == 'message')}"
        if kind == "enum":
            yield from (f"proto {name}.{value.name} = {value.number}" for value in each.value)
        else:
            yield from (f"proto {name}.{_field_text(each, field)}" for field in each.field)
            yield from _type_facts(name, each.nested_type, each.enum_type)


def _field_text(message, field):
    words = [f"{field.name} = {field.number}"]
    if field.label == field.LABEL_REPEATED:
        words.append("repeated")
    elif field.proto3_optional:
        words.append("optional")
    elif field.HasField("oneof_index"):
        words.append(f"oneof={message.oneof_decl[field.oneof_index].name}")
    words.append(field.type_name[1:] or field.Type.Name(field.type).removeprefix("TYPE_").lower())
    if field.json_name != re.sub("_(.)", lambda match: match[1].upper(), field.name):
        words.append(f"json_name={field.json_name}")
    if field.HasField("options"):
        options = text_format.MessageToString(field.options, as_one_line=True)
        words += re.findall(r"\b(?:ctype|jstype): \w+", options)
    return " ".join(words)


def flag_facts():
    text = " ".join(output(BIN / "headraced", "--help").decode().split())
    for name, default in re.findall(r'--(\w+) \(.*?\); default: "?(.*?)"?;', text):
        yield f"daemon --{name}={default}"


def command_facts(*path):
    command = " ".join(["cli headrace", *path])
    yield command
    text = output(BIN / "headrace", *path, "--help").decode()
    section, position = None, 0
    for line in text.splitlines():
        if re.fullmatch(r"\w+:", line):
            section = line
        if not re.match(r"  (?!-h,)\S", line):
            continue
        shape = line[2:].split("  ")[0]
        name = re.match(r"[\w,-]+", shape)[0]
        if section == "Subcommands:":
            yield from command_facts(*path, name)
            continue
        position += section == "Positionals:"
        names = name.split(",") if name.startswith("-") else [f"<{position}>"]
        choices = [c for listed in re.findall(r":\{(.*?)\}", shape) for c in listed.split(",")]
        yield from (f"{command} {each}" for each in names)
        yield from (f"{command} {names[-1]}={choice}" for choice in choices)
        if "REQUIRED" in shape:
            yield f"{command} requires {names[-1]}"


def http_facts():
    """Those of ROUTES that answer. Their bodies are messages, which proto_facts covers."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        daemon = Daemon(Path(folder, "state"), "--http_listen=127.0.0.1:0")
        stack.callback(daemon.stop)
        client = stack.enter_context(headrace.connect(daemon.address))
        report = client.propose(write_trace(Path(folder)), job="j")
        stack.enter_context(client.job("j"))
        eventually(lambda: client.get_job("j")["ranks"])
        site = re.search(r"Serving (http://\S+)", daemon.log.read_text())[1]
        for route in ROUTES:
            url = site + route.format(job="j", id=report["id"])
            with contextlib.suppress(urllib.error.HTTPError), urllib.request.urlopen(url) as page:
                yield f"http GET {route} {page.headers.get_content_type()}"


def python_facts(module):
    # headrace.TimeoutError is not in __all__, where it would hide the built-in.
    errors = inspect.getmembers(module, lambda value: inspect.isclass(value) and _ours(value))
    for name in {*module.__all__, *(n for n, value in errors if issubclass(value, Exception))}:
        yield from _value_facts(f"python {module.__name__}.{name}", getattr(module, name))


def _value_facts(name, value):
    yield name
    if inspect.isclass(value):
        ours = [each for each in value.__mro__ if each is value or _ours(each)]
        for base in value.__mro__[1:-1]:
            if base not in (Exception, BaseException) and (
                issubclass(value, Exception) or base not in ours
            ):
                yield f"{name} is a {base.__name__}"
        for member in {member for each in ours for member in vars(each)}:
            found = getattr(value, member, None)
            if not member.startswith("_") or (member.endswith("__") and inspect.isfunction(found)):
                yield from _value_facts(f"{name}.{member}", found)
    elif inspect.isfunction(value) and not re.search(r"\.__(?!init)", name):
        yield from _parameter_facts(name, inspect.signature(value).parameters.values())


def _ours(kind):
    return kind.__module__.partition(".")[0] == "headrace"


def _parameter_facts(name, parameters):
    parameters = [each for each in parameters if each.name != "self"]
    if any("_native." in str(each.annotation) for each in parameters):
        return  # A constructor that only the package can call.
    for position, each in enumerate(parameters):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name}({'*' if each.kind == each.VAR_POSITIONAL else '**'})"
            continue
        place = "" if each.kind == each.KEYWORD_ONLY else f"{position}: "
        if each.default is each.empty:
            yield f"{name} requires {each.name}"
        else:
            yield f"{name}({each.name}={each.default!r})"
        if place or each.default is each.empty:
            yield f"{name}({place}{each.name})"
