/** A model server as a person describes it, and as the variables that a harness's set-up names. */

import type { Harness, HarnessSetup, HarnessSetup_Provider } from "@proto/harness_pb";
import { hub } from "@/api/hub";
import { allPages } from "@/api/reading";
import { harnesses, rowsOf } from "@/data/tables";

export interface Server {
  /** Its place in `setup.providers`, where several may share an id. */
  provider: number;
  url: string;
  keyName: string;
}

export function usualServer(setup: HarnessSetup, provider: number): Server {
  return { provider, url: setup.providers[provider]?.url ?? "", keyName: setup.providers[provider]?.keyName ?? "" };
}

/** The one in the harness's profile, if it has been set up. */
export function storedServer({ setup, definition }: Harness): Server | undefined {
  if (!setup || !definition) return undefined;
  const { env } = definition;
  const url = env[setup.urlVariable];
  const named = ({ id }: HarnessSetup_Provider) => id === env[setup.providerVariable];
  const exact = setup.providers.findIndex((each) => named(each) && (!url || each.url === url));
  const provider = exact >= 0 ? exact : setup.providers.findLastIndex(named);
  if (provider < 0) return undefined;
  const usual = usualServer(setup, provider);
  return { provider, url: url || usual.url, keyName: env[setup.keyNameVariable] || usual.keyName };
}

/** Every variable is given, so that none that the node inherits can change what was tested. */
function variables(setup: HarnessSetup, server: Server, model = "", window = ""): Record<string, string> {
  return {
    [setup.providerVariable]: setup.providers[server.provider]?.id ?? "",
    [setup.urlVariable]: server.url.trim(),
    [setup.keyNameVariable]: server.keyName.trim(),
    [setup.modelVariable]: model,
    ...(setup.windowVariable && { [setup.windowVariable]: window }),
  };
}

/** Has the harness's node try the server. */
export async function listModels({ hostId, name }: Harness, setup: HarnessSetup, server: Server): Promise<string[]> {
  const env = variables(setup, server);
  const pages = await allPages((page) => hub.discovery.listModels({ ...page, hostId, harness: name, env }));
  return pages.flatMap((page) => page.models.map((model) => model.value));
}

/** The rest of its profile stays as it is. */
export function save(harness: Harness, setup: HarnessSetup, server: Server, model: string, window: string) {
  const present = rowsOf(harnesses).find(({ id }) => id === harness.id) ?? harness;
  const profile = present.definition ?? { name: harness.name, base: harness.name, env: {} };
  const env = { ...profile.env, ...variables(setup, server, model, window) };
  return hub.harnesses.addHarness({ definition: { ...profile, env, defaultModel: model } });
}
