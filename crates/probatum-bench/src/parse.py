"""Reads a JSON list of scripts, and prints the syntax tree of each that has no comment."""

import ast
import io
import json
import sys
import tokenize


def tree(source: str) -> "str | None":
    try:
        tokens = tokenize.generate_tokens(io.StringIO(source, newline=None).readline)
        if any(token.type == tokenize.COMMENT for token in tokens):
            return None
        module = ast.parse(source)
        for node in ast.walk(module):
            if isinstance(node, ast.Constant):
                node.kind = None  # The prefix u is only another way to quote.
        return ast.dump(module)
    except (SyntaxError, ValueError, RecursionError, MemoryError, tokenize.TokenError):
        return None


json.dump([tree(source) for source in json.load(sys.stdin.buffer)], sys.stdout)
