from openharness_daemon.catalog.content.grep import SearchRequest, Target, search_sessions


def spans_of(text, agent, path, most=1000):
    """Search one file without a daemon."""
    hits = search_sessions(SearchRequest((text,), most), [Target(agent, str(path))])
    return [match.place[1] for hit in hits.values() for match in hit.matches]
