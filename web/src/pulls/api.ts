import { PullService } from "@proto/pull_service_pb";
import { clientOf } from "@/api/hub";

export const pulls = clientOf(PullService);
