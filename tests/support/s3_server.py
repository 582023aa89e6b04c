"""moto's S3 on loopback, which can be told to start refusing requests: `python s3_server.py PORT`.

PUT /_refuse?methods=PUT,DELETE&match=REGEX&after=N&times=M lets N matching requests through, and refuses
the next M. PUT /_refuse ends that, and returns how many were refused.
"""

import logging
import re
import sys
import threading

from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug import Request, Response, run_simple

s3, lock, rule = create_backend_app("s3"), threading.Lock(), {}


@Request.application
def serve(request):
    with lock:
        if request.path == "/_refuse":
            refused = rule.get("refused", 0)
            rule.clear()
            rule.update(request.args.to_dict(), seen=0, refused=0)
            return Response(str(refused))
        if request.method in rule.get("methods", "") and re.search(rule.get("match", ""), request.path):
            rule["seen"] += 1
            if 0 < rule["seen"] - int(rule.get("after", 0)) <= int(rule.get("times", sys.maxsize)):
                rule["refused"] += 1
                request.get_data()
                return Response("<Error><Code>AccessDenied</Code></Error>", 403)
        # moto's store is not safe for two requests at once.
        return Response.from_app(s3, request.environ, buffered=True)


logging.getLogger("werkzeug").setLevel(logging.ERROR)
run_simple("127.0.0.1", int(sys.argv[1]), serve, threaded=True)
