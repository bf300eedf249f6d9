"""Who may call what. An RPC that is missing here is refused to everyone.

An agent is further held to its own session, and a node to its own host, where rows are looked up.
"""

from truss_api.v1.token_pb2 import ROLE_AGENT, ROLE_NODE, ROLE_OPERATOR, ROLE_VIEWER, Role

Roles = frozenset[Role.ValueType]

OPERATOR: Roles = frozenset({ROLE_OPERATOR})
PEOPLE: Roles = OPERATOR | {ROLE_VIEWER}
READERS: Roles = PEOPLE | {ROLE_AGENT}
NODE: Roles = frozenset({ROLE_NODE})
ANY_TOKEN: Roles = READERS | NODE

# These answer without a token.
PUBLIC = frozenset(
    {
        "/grpc.health.v1.Health/Check",
        "/grpc.health.v1.Health/Watch",
        "/truss_api.v1.TokenService/ExchangeLoginCode",
    }
)

_TRUSS: dict[str, Roles] = {
    "ApprovalService/AnswerApproval": OPERATOR,
    "ApprovalService/GetApproval": READERS,
    "ApprovalService/ListApprovals": READERS,
    "BodyService/PutAttachment": OPERATOR,
    "BodyService/ReadBody": ANY_TOKEN,
    "CallService/GetCallDetail": READERS,
    "CallService/ReadCallBody": READERS,
    "CheckpointService/ListCheckpoints": OPERATOR,
    "CheckpointService/ReadCheckpointDiff": OPERATOR,
    "CheckpointService/RestoreCheckpoint": OPERATOR,
    "CostService/GetCostSummary": PEOPLE,
    "CostService/ListBudgets": PEOPLE,
    "CostService/ListQuotas": PEOPLE,
    "CostService/ListSpending": PEOPLE,
    "CostService/RemoveBudget": OPERATOR,
    "CostService/SetBudget": OPERATOR,
    "DiscoveryService/GetNativeCommand": OPERATOR,
    "DiscoveryService/ListModels": OPERATOR,
    "DiscoveryService/ListNativeSessions": OPERATOR,
    "FileService/CreateFile": OPERATOR,
    "FileService/FindFiles": OPERATOR,
    "FileService/ListFiles": OPERATOR,
    "FileService/ListFolders": OPERATOR,
    "FileService/MoveFile": OPERATOR,
    "FileService/ReadFile": OPERATOR,
    "FileService/ResolveFolder": OPERATOR,
    "FileService/SearchFiles": OPERATOR,
    "FileService/TrashFile": OPERATOR,
    "FileService/WriteFile": OPERATOR,
    "GitService/CreateCommit": OPERATOR,
    "GitService/GetGitStatus": OPERATOR,
    "GitService/ListBranches": OPERATOR,
    "GitService/ListCommits": OPERATOR,
    "GitService/ReadGitDiff": OPERATOR,
    "GitService/StageFiles": OPERATOR,
    "GitService/SwitchBranch": OPERATOR,
    "GrantService/CreateGrant": OPERATOR,
    "GrantService/ListGrants": PEOPLE,
    "GrantService/RevokeGrant": OPERATOR,
    "HarnessService/AddHarness": OPERATOR,
    "HarnessService/ListHarnesses": PEOPLE,
    "HarnessService/RemoveHarness": OPERATOR,
    "HarnessService/RescanHarnesses": OPERATOR,
    "HostService/ListHosts": PEOPLE,
    "HubService/GetStatus": ANY_TOKEN,
    "ItemService/GetItem": READERS,
    "ItemService/ListCalls": READERS,
    "ItemService/ListItems": READERS,
    "ItemService/ReadItemText": READERS,
    "LayoutService/DeleteLayout": OPERATOR,
    "LayoutService/ListLayouts": PEOPLE,
    "LayoutService/SaveLayout": OPERATOR,
    "NodeService/Link": NODE,
    "NodeService/Relay": NODE,
    "ProjectService/ListProjects": PEOPLE,
    "ProjectService/RenameProject": OPERATOR,
    "SearchService/SearchItems": READERS,
    "SessionService/CloseSession": OPERATOR,
    "SessionService/CreateSession": OPERATOR,
    "SessionService/DeleteSession": OPERATOR,
    "SessionService/ExportSession": READERS,
    "SessionService/ForkSession": OPERATOR,
    "SessionService/GetSession": READERS,
    "SessionService/ImportSession": OPERATOR,
    "SessionService/ListSessions": READERS,
    "SessionService/UpdateSession": OPERATOR,
    "SkillService/CopySkill": OPERATOR,
    "SkillService/CreateSkill": OPERATOR,
    "SkillService/ListMemoryFiles": OPERATOR,
    "SkillService/ListSkills": OPERATOR,
    "SkillService/MoveSkill": OPERATOR,
    "StorageService/ExportDatabase": OPERATOR,
    "StorageService/GetStorageStats": OPERATOR,
    "StorageService/PruneStorage": OPERATOR,
    "TerminalService/CloseTerminal": OPERATOR,
    "TerminalService/ListTerminals": OPERATOR,
    "TerminalService/OpenTerminal": OPERATOR,
    "TerminalService/ReadTerminal": OPERATOR,
    "TerminalService/ResizeTerminal": OPERATOR,
    "TerminalService/WriteTerminal": OPERATOR,
    "TimelineService/GetTimelineFacets": OPERATOR,
    "TimelineService/ListTimeline": OPERATOR,
    "TokenService/CreateLoginCode": OPERATOR,
    "TokenService/CreateToken": OPERATOR,
    "TokenService/ListTokens": OPERATOR,
    "TokenService/RevokeToken": OPERATOR,
    "TurnService/CancelTurn": OPERATOR,
    "TurnService/EditPrompt": OPERATOR,
    "TurnService/ListTurns": READERS,
    "TurnService/SendPrompt": OPERATOR,
    "WatchService/Watch": READERS,
}

ROLES: dict[str, Roles] = {
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": ANY_TOKEN,
    **{f"/truss_api.v1.{method}": roles for method, roles in _TRUSS.items()},
}
