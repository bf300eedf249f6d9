from truss_api.credentials import new_id
from truss_api.v1 import todo_pb2 as pb
from truss_api.v1 import watch_pb2
from truss_api.v1.token_pb2 import Token
from truss_server.chat.sessions.rows import session_of
from truss_server.core.auth.agents import identity, throttle
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.extras.todos import changes, hooks
from truss_server.extras.todos.rows import TODOS
from truss_server.fleet.projects.rows import PROJECTS


class TodoService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["TodoService"]

    async def CreateTodo(self, request: pb.CreateTodoRequest, caller: Token) -> pb.CreateTodoResponse:
        async def create(tx: Transaction) -> pb.CreateTodoResponse:
            await throttle(tx, caller)
            session = await session_of(tx, caller)
            blank = pb.Todo(id=new_id(), status=pb.TODO_STATUS_OPEN, priority=pb.PRIORITY_NORMAL)
            blank.create_time.FromDatetime(tx.now)
            blank.owner, blank.author = identity(caller), caller.name
            todo = await changes.changed(tx, blank, request.change)
            tx.project_id = todo.project_id = session.project_id or todo.project_id
            await TODOS.save(tx, todo)
            if todo.owner:
                await hooks.todo_filed(tx, todo, session)
            return pb.CreateTodoResponse(todo=todo)

        return await self.once(request, caller, pb.CreateTodoResponse, create)

    async def GetTodo(self, request: pb.GetTodoRequest, caller: Token) -> pb.GetTodoResponse:
        async with self.database.read() as db:
            return pb.GetTodoResponse(todo=await TODOS.find(db, request.todo_id, *await _visible_to(db, caller)))

    async def ListTodos(self, request: pb.ListTodosRequest, caller: Token) -> pb.ListTodosResponse:
        async with self.database.read() as db:
            where, *parameters = await _visible_to(db, caller)
            where += "" if request.include_closed else " AND open"
            if request.project_id:
                where += " AND project_id = ?"
                parameters.append((await PROJECTS.find(db, request.project_id)).id)
            if request.label:
                where += " AND ? IN (SELECT value FROM json_each(labels))"
                parameters.append(request.label.casefold())
            todos, token = await TODOS.page(db, request, where, *parameters)
            return pb.ListTodosResponse(todos=todos, next_page_token=token, cursor=db.cursor)

    async def UpdateTodo(self, request: pb.UpdateTodoRequest, caller: Token) -> pb.UpdateTodoResponse:
        async def update(tx: Transaction) -> pb.UpdateTodoResponse:
            await throttle(tx, caller)
            todo = await TODOS.find(tx, request.todo_id, *await _visible_to(tx, caller))
            tx.project_id = todo.project_id
            change = pb.TodoChange()
            change.CopyFrom(request.change)
            if agent := identity(caller):
                change.ClearField("project_id")
            if agent not in ("", todo.owner):
                return pb.UpdateTodoResponse(
                    todo=todo, approval_id=(await changes.propose(tx, todo, change, caller)).id
                )
            await TODOS.save(tx, todo := await changes.changed(tx, todo, change))
            return pb.UpdateTodoResponse(todo=todo)

        return await self.once(request, caller, pb.UpdateTodoResponse, update)

    async def DeleteTodo(self, request: pb.DeleteTodoRequest, caller: Token) -> pb.DeleteTodoResponse:
        async def delete(tx: Transaction) -> pb.DeleteTodoResponse:
            todo = await TODOS.find(tx, request.todo_id)
            await changes.withdraw_all(tx, todo.id)
            await TODOS.delete(tx, todo, watch_pb2.TOPIC_TODOS)
            return pb.DeleteTodoResponse()

        return await self.once(request, caller, pb.DeleteTodoResponse, delete)


async def _visible_to(db: Reader, caller: Token) -> tuple[str, *tuple[object, ...]]:
    """An outside agent, which has no project, sees what a person does."""
    if not caller.session_id:
        return ("1",)
    where = "(project_id = ? OR owner = ? OR id IN (SELECT todo_id FROM shares WHERE session_id = ?))"
    return where, (await session_of(db, caller)).project_id, caller.session_id, caller.session_id
