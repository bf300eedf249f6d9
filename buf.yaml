version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  ignore_only:
    # The link's version is its protocol number.
    PACKAGE_VERSION_SUFFIX:
      - proto/truss_link
breaking:
  use:
    - FILE
  # The link is not API. The last three are where 0.1.0 had it; node.proto now has only what adapters report.
  ignore:
    - proto/truss_link
    - proto/truss_api/v1/host_work.proto
    - proto/truss_api/v1/node.proto
    - proto/truss_api/v1/task_job.proto
