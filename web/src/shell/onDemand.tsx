import { type ComponentType, useEffect, useState } from "react";
import { Loading } from "@/ui/Status";

/**
 * As React's `lazy`, without Suspense, which would keep even a quick load off the screen for 300 ms.
 * Meanwhile it says that `what` is loading, or draws nothing.
 */
export function onDemand<Props extends object>(load: () => Promise<{ default: ComponentType<Props> }>, what?: string) {
  let Loaded: ComponentType<Props> | undefined;
  return function OnDemand(props: Props) {
    const [outcome, setOutcome] = useState<{ error?: unknown }>();
    useEffect(() => {
      load().then(
        (module) => {
          Loaded = module.default;
          setOutcome({});
        },
        (error) => setOutcome({ error }),
      );
    }, []);
    if (outcome?.error) throw outcome.error;
    if (Loaded) return <Loaded {...props} />;
    return what ? <Loading what={what} /> : null;
  };
}
