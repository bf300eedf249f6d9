import type { DescService } from "@bufbuild/protobuf";
import { createClient, type Interceptor } from "@connectrpc/connect";
import { createGrpcWebTransport } from "@connectrpc/connect-web";
import { ApprovalService } from "@proto/approval_pb";
import { BodyService } from "@proto/body_pb";
import { CheckpointService } from "@proto/checkpoint_pb";
import { DiscoveryService } from "@proto/discovery_pb";
import { FileService } from "@proto/file_pb";
import { GitService } from "@proto/git_pb";
import { GrantService } from "@proto/grant_pb";
import { HarnessService } from "@proto/harness_pb";
import { HostService } from "@proto/host_pb";
import { ItemService } from "@proto/item_pb";
import { LayoutService } from "@proto/layout_pb";
import { ProjectService } from "@proto/project_pb";
import { RewindService } from "@proto/rewind_pb";
import { SessionService } from "@proto/session_pb";
import { TerminalService } from "@proto/terminal_pb";
import { TokenService } from "@proto/token_pb";
import { TurnService } from "@proto/turn_pb";
import { WatchService } from "@proto/watch_pb";
import { WorkService } from "@proto/work_service_pb";
import { forgetDevice, useDevice } from "./device";
import { reasonOf } from "./errors";
import { retryMutations } from "./retry";

const authorize: Interceptor = (next) => async (request) => {
  const { secret } = useDevice.getState();
  if (secret) request.header.set("authorization", `Bearer ${secret}`);
  const check = (error: unknown): never => {
    if (secret && secret === useDevice.getState().secret && reasonOf(error) === "BAD_TOKEN") {
      forgetDevice("This browser's access was revoked.");
    }
    throw error;
  };
  async function* checked<T>(messages: AsyncIterable<T>) {
    try {
      yield* messages;
    } catch (error) {
      check(error);
    }
  }
  const response = await next(request).catch(check);
  return response.stream ? { ...response, message: checked(response.message) } : response;
};

export const transport = createGrpcWebTransport({ baseUrl: "/", interceptors: [retryMutations, authorize] });

/** For a service that only lazily loaded panels call, which keeps it out of the first load. */
export const clientOf = <S extends DescService>(service: S) => createClient(service, transport);

export const hub = {
  approvals: createClient(ApprovalService, transport),
  bodies: createClient(BodyService, transport),
  checkpoints: createClient(CheckpointService, transport),
  discovery: createClient(DiscoveryService, transport),
  files: createClient(FileService, transport),
  git: createClient(GitService, transport),
  grants: createClient(GrantService, transport),
  harnesses: createClient(HarnessService, transport),
  hosts: createClient(HostService, transport),
  items: createClient(ItemService, transport),
  layouts: createClient(LayoutService, transport),
  projects: createClient(ProjectService, transport),
  rewinds: createClient(RewindService, transport),
  sessions: createClient(SessionService, transport),
  terminals: createClient(TerminalService, transport),
  tokens: createClient(TokenService, transport),
  turns: createClient(TurnService, transport),
  watch: createClient(WatchService, transport),
  work: createClient(WorkService, transport),
};
