import { House } from "lucide-react";
import { Empty } from "@/ui/Status";

export default function Welcome() {
  return <Empty icon={House} title="Welcome to Truss" />;
}
